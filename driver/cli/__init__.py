"""The `tepal` command. Each subcommand is a module here, imported only when it is used."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from importlib import import_module
from types import FrameType

import click

COMMANDS = ("opt", "run", "build", "sim", "synth", "explore")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f".{cmd_name}", __package__).command if cmd_name in COMMANDS else None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="tepal", prog_name="tepal")
def tepal() -> None:
    """Compile a loop kernel to pipelined, banked, verified hardware."""


def _stop(number: int, frame: FrameType | None) -> None:
    """Leave through every `finally`, so that temporary files go. Libraries' child processes go too."""
    from ...sim.tools import kill_children

    kill_children(os.getpid())
    sys.exit(128 + number)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    warnings.filterwarnings("ignore", ".* created but never used")  # Amaranth's, after any early exit
    try:
        tepal(prog_name="tepal")
    except Exception as error:
        if os.environ.get("TEPAL_TRACEBACK"):
            raise
        from .output import explain

        click.echo(explain(error), err=True)
        sys.exit(1)
