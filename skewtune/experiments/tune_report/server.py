"""The report as a live page on loopback.

The server is a child process: rendering then takes neither the run's GIL nor its Matplotlib
settings. It exits when its standard input closes, so it cannot outlive a killed run.
"""

import base64
import hashlib
import html
import json
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

REFRESH_SECONDS = 2
#: A page is reused for this multiple of its rendering time, which bounds the server's CPU share.
REUSE_FACTOR = 4

_SCRIPT = f"""
let previous = null;
async function refreshPage() {{
  let text;
  try {{
    text = await (await fetch("/")).text();
  }} catch {{
    const notice = Object.assign(document.createElement("p"), {{className: "note", id: "ended"}});
    notice.textContent = "The server has stopped, so this page no longer refreshes. "
      + "The final page is the run's report.html, or that of skewtune report.";
    document.body.firstElementChild.prepend(notice);
    return;
  }}
  if (text !== previous) {{
    const page = new DOMParser().parseFromString(previous = text, "text/html");
    const open = [...document.querySelectorAll("details")].map(item => item.open);
    page.querySelectorAll("details").forEach((item, index) => item.open = open[index]);
    const body = document.adoptNode(page.body);
    await Promise.allSettled([...body.querySelectorAll("img")].map(image => image.decode()));
    document.head.replaceChildren(...page.querySelectorAll("head > title, head > style"));
    document.body.replaceWith(body);
  }}
  setTimeout(refreshPage, {REFRESH_SECONDS * 1000});
}}
setTimeout(refreshPage, {REFRESH_SECONDS * 1000});
"""
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; "
    f"script-src 'sha256-{_SCRIPT_HASH}'"
)
_POLICY_TAG = re.compile(r'<meta http-equiv="Content-Security-Policy"[^>]*>')


@contextmanager
def serve_report(
    directory: str | Path, *, enabled: bool = True, metric: Any = None, mode: Any = None
) -> Iterator[str | None]:
    """Serve the page of a run or experiment directory inside the block, and yield its URL.

    The URL is printed to stderr. The page is rendered on request, and nothing is written.
    """
    if not enabled:
        yield None
        return
    arguments = json.dumps([str(Path(directory).expanduser().absolute()), metric, mode])
    # With -P, a module in the working directory cannot shadow an installed one.
    command = [sys.executable, "-P", "-m", __name__, arguments]
    # In its own session, the server does not receive the terminal's Ctrl-C.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            assert process.stdout is not None
            url = process.stdout.readline().strip() or None
            print(f"Live report:   {url or 'its server did not start'}", file=sys.stderr)
            yield url
        finally:
            process.kill()


class _ReportServer(ThreadingHTTPServer):
    def __init__(self, directory: str, metric: Any, mode: Any) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self._arguments = directory, metric, mode
        self._lock = threading.Lock()
        self._page: str | None = None
        self._expiry = 0.0

    def get_page(self) -> str:
        # Deferred, so that the run does not wait for pandas and Matplotlib to be imported.
        from skewtune.errors import InputError
        from skewtune.experiments.tune_report.api import render_results

        with self._lock:
            if self._page is None or time.monotonic() >= self._expiry:
                start = time.process_time()
                try:
                    page = render_results(*self._arguments)
                except (InputError, OSError) as error:  # The run may not have written anything yet.
                    page = f"<!DOCTYPE html><head></head><p>{html.escape(str(error))}</p>"
                # The offline page forbids scripts; the response's header allows this one.
                page = _POLICY_TAG.sub("", page, count=1)
                self._page = page.replace("</head>", f"<script>{_SCRIPT}</script></head>", 1)
                self._expiry = time.monotonic() + REUSE_FACTOR * (time.process_time() - start)
            return self._page


class _RequestHandler(BaseHTTPRequestHandler):
    server: _ReportServer

    def do_GET(self) -> None:
        # Another host name means that a remote page has rebound its name to this address.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        if self.path.partition("?")[0] not in ("/", "/report.html"):
            return self.send_error(HTTPStatus.NOT_FOUND)
        body = self.server.get_page().encode(errors="replace")
        with suppress(ConnectionError):
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Security-Policy", _POLICY)
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        """Keep requests out of the run's terminal."""


def _run_server() -> None:
    server = _ReportServer(*json.loads(sys.argv[1]))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _run_server()
