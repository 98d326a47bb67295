"""Ending the processes that a run started."""

from __future__ import annotations

import time
from contextlib import suppress

import psutil

_DYING_SECONDS = 5  # the longest wait for killed processes to end


def kill_children(pid: int) -> None:
    """Kill every process that the process `pid` started, and those that they started, and wait for them.

    Each is halted first, so that none can start another unseen. A process pool's resource tracker is spared:
    it cleans up after the pool, and then ends by itself.
    """
    seen, halted = set[psutil.Process](), list[psutil.Process]()
    while fresh := set(psutil.Process(pid).children(recursive=True)) - seen:
        seen |= fresh
        for child in fresh:
            with suppress(psutil.NoSuchProcess):
                if not any("resource_tracker" in word for word in child.cmdline()):
                    child.suspend()
                    halted.append(child)
    for child in halted:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    deadline = time.monotonic() + _DYING_SECONDS
    for child in halted:
        with suppress(psutil.NoSuchProcess):  # whoever started it collects its status
            while child.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.001)
