"""Running skewtune and Ray as real processes, and ending only those."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
SKEWTUNE, RAY = str(BIN / "skewtune"), str(BIN / "ray")


def wait_until(condition, timeout=180):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was false for {timeout} s"
        time.sleep(0.02)
    return value


def count_journal_lines(out):
    path = out / "journal.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def get_session_processes(process):
    """Return the live processes of the session that ``process`` leads, orphans included."""
    members = []
    for candidate in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(candidate.pid) == process.pid and candidate.status() != "zombie":
                members.append(candidate)
    return members


def kill_session_processes(process):
    while members := get_session_processes(process):
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def get_subprocess_environment(**extra):
    """Return this process's environment, with its virtual environment first on PATH."""
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | extra


@contextmanager
def start_process(command, log, **environment):
    """Start a command in a session of its own, writing to ``log``; kill the session on exit."""
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            env=get_subprocess_environment(**environment),
        )
    try:
        yield process
    finally:
        kill_session_processes(process)


def run_command(command, cwd=None, **environment):
    finished = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=600,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        env=get_subprocess_environment(**environment),
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
