"""Simulated hardware that runs once for each call, with no reset between."""

from __future__ import annotations

from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from threading import Thread
from typing import Any, Self

from ...backend.summary import Summary
from ...ir.errors import TepalError
from .. import tools
from ..answers import cycle_estimates
from ..benches.host import Observation, Outputs, Progress
from ..data import calyx_data
from ..data.arrays import Words
from ..reference import MAX_STEPS, Execution
from ..simulators import choice
from ..simulators.circuit import Circuit
from .remote import RemoteJob

_LIKELY_CALLS = 4  # for the choice of a simulator, which is made before they are known
_UNKNOWN = Execution({}, 100_000, MAX_STEPS // 100, ())  # how long a call is taken to be, with no reference


@dataclass(frozen=True)
class Simulating:
    simulator: str | None = None
    vcd: Path | None = None
    max_cycles: int | None = None  # of one call
    stalls: float = 0
    seed: int = 0


class Session:
    """The simulator starts at the first run, in a thread, and asks this end of a socket for each run."""

    def __init__(self, circuit: Circuit, summary: Summary, how: Simulating, progress: Progress) -> None:
        self._circuit, self._summary, self._how, self._progress = circuit, summary, how, progress
        self.simulator = how.simulator
        self._stack, self._ended = ExitStack(), Future[Observation]()
        self._connection: Connection[Any, Any] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, *_: object) -> None:
        with self._stack:
            if self._connection is not None and isinstance(
                error, TepalError | None
            ):  # so that the waves are written
                with suppress(OSError):
                    self._connection.send(None)
                self._ended.result() if kind is None else self._ended.exception()

    def run(self, inputs: Words, reference: Execution | None) -> tuple[Outputs, int]:
        """The outputs, and the cycles."""
        how, banked = self._how, self._circuit.banked
        outside = {key for memory in banked for key in memory.keys}
        given = {key: words for key, words in inputs.items() if key not in outside}
        given |= calyx_data.split(banked, inputs)
        expected, most = cycle_estimates(self._summary, reference or _UNKNOWN)
        job = RemoteJob(given, expected, most, _LIKELY_CALLS, stalls=how.stalls, seed=how.seed)
        limit = how.max_cycles or job.with_stalls(most + sum(map(len, given.values())))
        try:
            self._connection = self._connection or self._start(job)
            self._connection.send((given, limit))
            outputs, cycles = self._connection.recv()
        except (EOFError, OSError):
            endless = (
                f"the design did not finish a call within {limit:,} cycles; allow more with --max-cycles"
            )
            raise TepalError(self._ended.result().fault or endless) from None
        return {**outputs, **calyx_data.join(banked, outputs)}, cycles

    def _start(self, job: RemoteJob) -> Connection[Any, Any]:
        socket = str(Path(self._stack.enter_context(tools.scratch()), "calls"))
        listener = self._stack.enter_context(Listener(socket, "AF_UNIX"))
        simulator = self.simulator = self.simulator or choice.choose(self._circuit, job)

        def simulate() -> None:
            try:
                remote = replace(job, socket=socket)
                self._ended.set_result(
                    choice.simulate(self._circuit, remote, simulator, self._how.vcd, self._progress)
                )
            except BaseException as error:
                self._ended.set_exception(
                    error.with_traceback(None)
                )  # whose frames would keep the socket open
            with suppress(OSError):  # in case the simulator never came
                Client(socket, "AF_UNIX").close()

        Thread(target=simulate, daemon=True).start()
        return self._stack.enter_context(listener.accept())
