import ipaddress
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

import skewtune
from skewtune import InputError
from skewtune.search.cluster import private, ray_session, session, versions
from tests.processes import find_free_port, run_command

ROOT = Path(__file__).parents[2]
LAN_ADDRESS = "192.0.2.1"
# A new namespace whose only other interface is connected to nothing, and which has no route but to
# that interface's own address. Ray would take its default address from the host name.
ISOLATE = f"""
ip link set lo up
ip link add lan type dummy 2>/dev/null || ip link add lan type bridge
ip address add {LAN_ADDRESS}/32 dev lan
ip link set lan up
hostname {LAN_ADDRESS}
test -z "$(ip route)"
exec "$@"
"""


@pytest.mark.parametrize("mode", ["plain", "dashboard"])
def test_private_ray_is_isolated_and_preserves_home_and_environment(tmp_path, mode):
    unshare = ["unshare", "--net", "--uts"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "ip", "link"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("cannot create a network namespace")
    unset = [f"--unset={name}" for name in os.environ if name.startswith("RAY_")]
    program = sys.executable, Path(__file__).with_name("inspect_private_ray.py"), mode
    command = ["env", *unset, *unshare, "sh", "-ec", ISOLATE, "sh", *program]
    # SPT_NOENV keeps a process's environment readable after Ray has set its title.
    finished = run_command(command, HOME=str(tmp_path), USER_SETTING="1", SPT_NOENV="1")
    observed = json.loads(finished.stdout)
    assert finished.stderr == ""  # Ray warns here if it looks for a route to the internet.

    assert observed["host_address"] == LAN_ADDRESS
    listeners = list(map(ipaddress.ip_address, observed["listeners"]))
    assert listeners
    assert all(address.is_loopback for address in listeners)
    # Only the dashboard's process probes for a cloud, and without a dashboard it is not running.
    assert set(observed["providers"]) == ({"local"} if mode == "dashboard" else set())
    assert set(observed["reports_usage"]) <= {"0"}

    assert observed["changed_variables"] == []
    assert observed["set_in_block"] == "kept"
    assert observed["worker"] == [str(tmp_path), "1"]
    assert observed["survivors"] == []
    assert {p.name for p in tmp_path.iterdir()} == {".ray", "from_driver.txt", "from_worker.txt"}
    assert (tmp_path / ".ray" / "auth_token").stat().st_mode & 0o077 == 0


def test_private_ray_runs_without_writable_home_and_stops_after_error(tmp_path):
    program = (
        "import os, psutil, ray; from skewtune.search.cluster import ray_session\n"
        "try:\n"
        "    with ray_session(workers=3):\n"
        "        print(ray.get(ray.remote(lambda: os.nice(0)).remote()) - os.nice(0))\n"
        "        print(ray.cluster_resources()['CPU'])\n"
        "        1 / 0\n"
        "except ZeroDivisionError:\n"
        "    print(ray.is_initialized(), psutil.Process().children())"
    )
    (tmp_path / "file").touch()
    output = run_command([sys.executable, "-c", program], HOME=str(tmp_path / "file")).stdout
    assert output.split() == ["0", "3.0", "False", "[]"]


def test_existing_token_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = Path(private._get_token_environment()["RAY_AUTH_TOKEN_PATH"])
    path.write_text("existing")
    assert private._get_token_environment() == {"RAY_AUTH_TOKEN_PATH": str(path)}
    assert path.read_text() == "existing"


def test_invalid_address_is_refused_before_ray_init(monkeypatch):
    monkeypatch.setattr(session, "_is_connected", lambda: False)
    monkeypatch.setattr("ray.init", lambda *a, **k: pytest.fail("ray.init was called"))
    closed_address = f"127.0.0.1:{find_free_port()}"
    for address, cause in [(closed_address, "No Ray cluster"), ("head", "HOST:PORT")]:
        with pytest.raises(InputError, match=cause), ray_session(address):
            pass


@pytest.mark.parametrize(("installed", "is_shipped_kept"), [("x = 1", False), ("x = 2", True)])
def test_shipped_package_is_used_unless_installed_one_is_identical(
    tmp_path, monkeypatch, installed, is_shipped_kept
):
    for name, source in [("shipped", "x = 1"), ("installed", installed)]:
        (tmp_path / name / "skewtune").mkdir(parents=True)
        (tmp_path / name / "skewtune" / "__init__.py").write_text(source)
    with monkeypatch.context() as patch:
        patch.setattr(skewtune.__spec__, "origin", str(tmp_path / "shipped/skewtune/__init__.py"))
        digest = versions.get_code_versions()["skewtune"]
        patch.setattr(sys, "path", [str(tmp_path / "shipped"), str(tmp_path / "installed")])
        versions.prefer_installed_package(digest)
        assert (str(tmp_path / "shipped") in sys.path) == is_shipped_kept


def test_cluster_yaml_is_valid_and_opens_no_port():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    validate_config(prepare_config(config))
    head, worker = (kind["node_config"] for kind in config["available_node_types"].values())
    assert "InstanceMarketOptions" not in head
    assert worker["InstanceMarketOptions"]["MarketType"] == "spot"
    assert head["ImageId"] == worker["ImageId"]
    assert "security_group" not in config["provider"]
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    python_version = (ROOT / ".python-version").read_text().strip()
    assert f"--python {python_version} " in config["head_setup_commands"][0]
