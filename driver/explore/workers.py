"""Where jobs run: in processes on this machine, or on a Dask cluster."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from loky import ProcessPoolExecutor, cpu_count

from ...ir.errors import TepalError
from ...sim import tools
from ..report.compiled import Compiled
from .jobs import Failure, PointJob, Result, perform

Outcome = tuple[PointJob, Result | Failure]
# Starts jobs in the order given, and yields each as it finishes.
Workers = Callable[[Sequence[PointJob]], Iterator[Outcome]]

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 60  # after which a process ends, as it must if its parent was killed
_DIED = Failure("the process that worked on it died; it may have run out of memory")


@contextmanager
def local(processes: int | None, timeout: float) -> Iterator[Workers]:
    """Each process is a pool to itself, so that one that dies takes no other job with it."""
    idle: list[ProcessPoolExecutor] = []
    busy: dict[Future[Result | Failure], tuple[PointJob, ProcessPoolExecutor]] = {}
    scratch = tools.scratch(ignore_cleanup_errors=True)

    def start(job: PointJob) -> None:
        pool = idle.pop() if idle else _process(scratch.name)
        busy[pool.submit(_perform_within, job, timeout)] = job, pool

    def finished() -> Iterator[Outcome]:
        for future in wait(busy, return_when=FIRST_COMPLETED).done:
            job, pool = busy.pop(future)
            if isinstance(future.exception(), BrokenExecutor):
                yield job, _DIED
            else:
                idle.append(pool)
                yield job, future.result()

    def run(jobs: Sequence[PointJob]) -> Iterator[Outcome]:
        for job in jobs:
            if len(busy) == (processes or cpu_count()):
                yield from finished()
            start(job)
        while busy:
            yield from finished()

    with scratch:
        try:
            yield run
        finally:
            for pool in (*idle, *(pool for _, pool in busy.values())):
                pool.shutdown(kill_workers=True)


class _Overdue(BaseException):
    """Not an `Exception`, which the passes' libraries would catch."""


def _perform_within(job: PointJob, seconds: float) -> Result | Failure:
    """Only compiling is limited: a point that is simulated or synthesised has been compiled before."""

    def give_up(*_: object) -> None:
        raise _Overdue

    signal.signal(signal.SIGVTALRM, give_up)
    with suppress(_Overdue):
        try:
            # It repeats, since Python drops an exception that is raised in a finaliser.
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds if job.wanted is Compiled else 0, 0.1)
            return perform(job)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return Failure(f"not compiled within {seconds:g} s; allow more with --timeout")


def _process(scratch: str) -> ProcessPoolExecutor:
    """Ctrl-C is left to the parent, which ends the process and removes its temporary files."""
    deaf = (signal.SIGINT, signal.SIG_IGN)
    return ProcessPoolExecutor(
        1, timeout=_IDLE_SECONDS, initializer=signal.signal, initargs=deaf, env={"TMPDIR": scratch}
    )


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    """Dask itself gives the jobs of a lost worker to another."""
    try:
        import distributed
    except ImportError as error:
        raise TepalError("a cluster needs Dask; install tepal's `cluster` extra") from error
    security, encrypted = distributed.Security(), address.startswith("tls://")
    if (encrypted or security.require_encryption) and not (encrypted and security.tls_client_cert):
        advice = "give a tls:// address, and set `distributed.comm.tls` in Dask's configuration"
        raise TepalError(f"cannot connect securely to the Dask scheduler at {address}; {advice}")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TepalError(f"cannot reach the Dask scheduler at {address}: {error}") from error

    def run(jobs: Sequence[PointJob]) -> Iterator[Outcome]:
        futures: dict[Any, PointJob] = {
            client.submit(perform, job, pure=False, priority=-at): job for at, job in enumerate(jobs)
        }
        for future in distributed.as_completed(list(futures), loop=client.loop):
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], _DIED
            except CancelledError as error:
                raise TepalError(f"lost the Dask scheduler at {address}; run again to go on") from error
            except ImportError as error:
                raise TepalError(f"the cluster's workers need tepal installed: {error}") from error

    with client:
        yield run
