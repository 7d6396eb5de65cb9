"""The live page."""

import re
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest
from playwright.sync_api import expect

from skewtune.experiments.tune_report.server import serve_report
from tests.processes import start_process, wait_until
from tests.tune_directories import write_experiment


def write_losses(directory, losses):
    trials = [{"config": {"x": loss}, "results": [{"loss": loss}]} for loss in losses]
    write_experiment(directory, trials)


def test_page_follows_experiment_and_outlasts_server(tmp_path, browser_page):
    directory, timeout = tmp_path / "run", 60_000
    with serve_report(directory, mode="min") as url:
        browser_page.goto(url, timeout=timeout)
        expect(browser_page.locator("body")).to_contain_text("not a directory")
        headline = browser_page.locator(".headline")
        write_losses(directory, [3])
        expect(headline).to_have_text("Lowest loss: 3", timeout=timeout)
        write_losses(directory, [3, 2])
        expect(headline).to_have_text("Lowest loss: 2", timeout=timeout)
        for request, status in [
            (Request(url + "tuner.pkl"), 404),
            (Request(url, headers={"Host": "other.invalid"}), 403),
        ]:
            with pytest.raises(HTTPError, match=str(status)):
                urlopen(request)
    expect(browser_page.locator("#ended")).to_be_visible(timeout=timeout)
    expect(headline).to_have_text("Lowest loss: 2")


def test_server_listens_on_loopback_and_ends_with_killed_parent(tmp_path):
    code = (
        "import sys, time\nfrom skewtune.experiments.tune_report.server import serve_report\n"
        "with serve_report(sys.argv[1]): time.sleep(600)"
    )
    log = tmp_path / "log"
    with start_process([sys.executable, "-c", code, tmp_path], log) as process:
        port = wait_until(
            lambda: re.search(r"Live report: +http://127.0.0.1:(\d+)/", log.read_text())
        )
        [server] = psutil.Process(process.pid).children()
        assert [tuple(item.laddr) for item in server.net_connections()] == [
            ("127.0.0.1", int(port[1]))
        ]
        process.kill()
    wait_until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE, 20)


def test_disabled_server_starts_nothing(tmp_path, capsys):
    with serve_report(tmp_path, enabled=False) as url:
        assert url is None
    assert not capsys.readouterr().err
