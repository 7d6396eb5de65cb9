"""The command line: argument parsing and printing only.

Commands import the rest of the package inside their bodies, which keeps ``--help`` instant.
"""

import atexit
import gc
import sys
from importlib import import_module
from typing import Any

import click

from skewtune.errors import InputError

# Each is the function of that name in the module of that name.
COMMANDS = (
    "demo",
    "inspect",
    "search",
    "compare",
    "fit",
    "predict",
    "validate",
    "report",
    "reproduce",
)

_GC_THRESHOLD = 100_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        # Imports create a million permanent objects. Traversing them in each collection, and again
        # at exit, would take about a second.
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            _exit_with_message(f"Error: {' '.join(error.format_message().split())}", 2)
        except InputError as error:
            _exit_with_message(f"Error: {error}", 2)
        except KeyboardInterrupt as interruption:
            _exit_with_message(f"\nInterrupted. {interruption}".rstrip(), 130)


def _exit_with_message(message: str, status: int) -> None:
    click.echo(message, err=True)
    sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="skewtune")
def main() -> None:
    """Tune, compare and fit classifiers for imbalanced data, on Ray Tune."""
