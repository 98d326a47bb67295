"""Runs the command line in a forked process, under a cap on memory and processor time."""

import multiprocessing
import os
import resource
import signal
import sys
import traceback
import warnings
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import click
import psutil

from tepal.driver import cli
from tepal.driver.cli.output import explain
from tepal.frontend.mlir.messages import reason
from tepal.ir.errors import TepalError

MEMORY = 1 << 30  # beyond what the process has when it starts
SECONDS = 20

# A message that repeats one of these only puts a place on a crash.
CRASHES = (AssertionError, AttributeError, LookupError, MemoryError, NameError, StopIteration, TypeError)

# Imported once, before any fork.
for module in (
    *(f"driver.cli.{name}" for name in cli.COMMANDS),
    "frontend.python.module",
    "driver.report.page",
):
    import_module(f"tepal.{module}")


@dataclass(frozen=True)
class Outcome:
    message: str | None = None  # None for success
    crash: str | None = None


class _Overdue(BaseException):
    pass


def _overdue(*_):
    raise _Overdue


def _describe(error):
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    where = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {where}: {str(error)[:200]}"


def _hidden(error):
    cause = error
    while cause := cause.__context__:
        if isinstance(cause, CRASHES) and reason(cause) in error.message:
            return f"hidden {_describe(cause)}"
    return None


def _outcome(arguments):
    try:
        cli.tepal.main(arguments, standalone_mode=False)
    except TepalError as error:
        own = "k.py" in arguments  # Python's own errors are what a Python file should get
        return Outcome(explain(error), None if own else _hidden(error))
    except click.ClickException as error:
        return Outcome(error.format_message())
    except (Exception, _Overdue) as error:
        return Outcome(crash=_describe(error))
    return Outcome()


def _child(folder, arguments, answer):
    os.chdir(folder)
    with open(os.devnull, "w") as nowhere:
        sys.stdout = sys.stderr = nowhere
        warnings.simplefilter("ignore")
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MEMORY,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS + 2))
        signal.signal(signal.SIGXCPU, _overdue)
        answer.send(_outcome(arguments))


def run(folder, *arguments):
    context = multiprocessing.get_context("fork")
    answer, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(folder, list(map(str, arguments)), sender))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of forks beside threads
        process.start()
    sender.close()
    try:
        return answer.recv()
    except EOFError:
        process.join()
        return Outcome(crash=f"the process died with status {process.exitcode}")
    finally:
        process.join()
