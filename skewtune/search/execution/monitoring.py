"""Ray's dashboard and TensorBoard, served on loopback while a run lasts."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skewtune.search.execution.progress import ProgressCallback


def announce_dashboard(url: str | None) -> None:
    """Print the address of Ray's dashboard."""
    location = f"{url} (its token is in ~/.ray/auth_token)" if url else "not served by this Ray"
    print(f"Ray dashboard: {location}", file=sys.stderr)


@contextmanager
def serve_tensorboard(directory: Path) -> Iterator[ProgressCallback]:
    """Serve TensorBoard on ``directory``, and yield a callback that draws the best score there."""
    from tensorboard.program import TensorBoard
    from tensorboardX import SummaryWriter

    for name in ("tensorboard", "werkzeug", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with SummaryWriter(str(directory), flush_secs=1) as writer:
        # A thread of this process, so that no server outlives the run, however it ends.
        board = TensorBoard()
        board.configure(
            logdir=str(directory), host="127.0.0.1", reload_interval=1, load_fast="false"
        )
        print(f"TensorBoard:   {board.launch()}", file=sys.stderr)
        yield lambda done, best_score: writer.add_scalar("best_tuning_score", best_score, done)
