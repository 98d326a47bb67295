"""The `tepal` command. Each subcommand is a module here, imported only when it is used."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from importlib import import_module
from types import FrameType

import click

from ...sim.processes import kill_children

COMMANDS = ("opt", "run", "build", "sim", "synth", "explore")
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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


class _Stopped(BaseException):
    """Neither an `Exception` nor a `SystemExit`, so that nothing on the way takes it for an error."""


def _stop(number: int, frame: FrameType | None) -> None:
    """Leave through every `finally`, so that temporary files go. Libraries' child processes go too."""
    for each in _SIGNALS:
        signal.signal(each, signal.SIG_IGN)  # a second one would cut the cleaning short
    warnings.simplefilter("ignore")  # of work that was left half done
    kill_children(os.getpid())
    raise _Stopped(number)


def _stop_again(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an exception that is raised in a finaliser, so raise it again in a moment."""
    if not isinstance(lost.exc_value, _Stopped):
        return sys.__unraisablehook__(lost)
    number = lost.exc_value.args[0]
    signal.signal(signal.SIGALRM, lambda _, frame: _stop(number, frame))
    signal.setitimer(signal.ITIMER_REAL, 0.01)


def main() -> None:
    warnings.filterwarnings("ignore", ".* created but never used")  # Amaranth's, after any early exit
    sys.unraisablehook = _stop_again
    try:
        for number in _SIGNALS:
            signal.signal(number, _stop)
        tepal(prog_name="tepal")
    except _Stopped as stopped:
        sys.exit(128 + stopped.args[0])
    except Exception as error:
        if os.environ.get("TEPAL_TRACEBACK"):
            raise
        from .output import explain

        click.echo(explain(error), err=True)
        sys.exit(1)
