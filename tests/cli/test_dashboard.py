"""Both monitoring pages, in a browser. SKEWTUNE_SCREENSHOTS names a directory for screenshots."""

import os
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.processes import SKEWTUNE, start_process, wait_until


def test_dashboards_show_running_search(tmp_path, browser_page):
    screenshots, log = Path(os.environ.get("SKEWTUNE_SCREENSHOTS", tmp_path)), tmp_path / "log"
    options = "--method=bpso", "--budget=900000", "--workers=1", "--dashboard"
    command = [SKEWTUNE, "demo", *options]
    expect.set_options(timeout=90_000)
    with start_process([*command, "--out", tmp_path / "out"], log):
        wait_until(lambda: "TensorBoard:" in log.read_text())
        urls = dict(re.findall(r"(\w+): +(http://127\.0\.0\.1:\d+)", log.read_text()))
        ray_url, board_url = urls["dashboard"], urls["TensorBoard"]
        page = browser_page
        page.set_viewport_size({"width": 1200, "height": 700})

        def get_curve():
            query = "data/plugin/scalars/scalars?run=.&tag=best_tuning_score"
            response = page.request.get(f"{board_url}/{query}")
            return [point[2] for point in response.json()] if response.ok else []

        first = wait_until(get_curve)
        later = wait_until(lambda: len(now := get_curve()) > len(first) + 1 and now)
        assert later == sorted(later)
        page.goto(board_url)
        expect(page.locator("scalar-card line-chart")).to_be_visible()
        expect(page.locator("scalar-card")).to_contain_text("best_tuning_score")
        page.wait_for_timeout(1000)  # The curve is drawn on a canvas, which cannot be awaited.
        page.screenshot(path=screenshots / "tensorboard.png")

        page.goto(f"{ray_url}/#/actors")
        page.get_by_role("dialog").locator("input").fill(
            (Path.home() / ".ray" / "auth_token").read_text()
        )
        page.keyboard.press("Enter")
        expect(page.get_by_text("SkewtuneTrial").first).to_be_visible()
        page.screenshot(path=screenshots / "ray-dashboard.png")
