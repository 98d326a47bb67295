"""A simulation that stays alive between the calls of a test bench. Simulators import this, so it is light."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from multiprocessing.connection import Client

from ..benches.host import Inputs, Job, Outputs


@dataclass(frozen=True)
class RemoteJob(Job):
    """A socket gives each run's inputs and limit of cycles, and is sent its outputs and cycles."""

    socket: str = ""

    def turns(self) -> Generator[Inputs, tuple[Outputs, int], None]:
        with Client(self.socket, "AF_UNIX") as caller:
            while request := caller.recv():
                inputs, limit = request
                object.__setattr__(self, "max_cycles", limit)
                caller.send((yield inputs))
