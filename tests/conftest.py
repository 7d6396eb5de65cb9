import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("SKEWTUNE_SHARED", Path(__file__).parents[2] / "shared"))


def skip_unless_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """Locate a dataset or reference output that the repository does not hold."""

    def locate_file(name):
        path = SHARED / name
        if not path.exists():
            skip_unless_ci(f"{name} is not in {SHARED}; set SKEWTUNE_SHARED to its directory")
        return path

    return locate_file


@pytest.fixture(scope="session")
def ray_cluster():
    """One local Ray with four slots, shared by the tests that run in this process."""
    from skewtune.search.cluster import ray_session

    with ray_session(workers=4):
        yield


@pytest.fixture(scope="module")
def browser_page():
    from playwright.sync_api import sync_playwright

    if (path := shutil.which("chromium")) is None:
        skip_unless_ci("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path).new_page()
