"""Translates tasks and channels. A task is a generator, which yields whenever it must wait.

A FIFO is a deque with no bound, and a semaphore a deque of `None`.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

from xdsl.ir import Operation

from ...ir.dialects import channel
from ...ir.errors import TepalError
from .program import Transcript, Translator, in_task, tupled
from .runtime import Fault
from .storage import View

# It yields the op at which it waits, or None where it only lets the others run.
Running = Generator[channel.Taking | None, None, tuple[Any, ...]]


class _Sink:
    def __init__(self, view: View) -> None:
        self._words, self._addresses = view.words, iter(view.addresses())

    def append(self, value: object) -> None:
        if (address := next(self._addresses, None)) is None:
            raise Fault("this pushes more items than the array has elements")
        self._words[address] = value


class _Places:
    """Adds the address of each element that a request asks for to `then`."""

    def __init__(self, view: View, bits: int, then: Callable[[int], object]) -> None:
        self._addresses, self._bits, self._then = view.addresses(), bits, then

    def append(self, item: int) -> None:
        count, first = divmod(item % (1 << 2 * self._bits), 1 << self._bits)
        if count and first + count > len(self._addresses):
            raise Fault("this asks for elements past the end of the array")
        for address in self._addresses[first : first + count]:
            self._then(address)


class _Deposit:
    """Writes a word as soon as both it and its address have come."""

    def __init__(self, view: View) -> None:
        self._view, self._addresses, self._words = view, deque[int](), deque[object]()

    def expect(self, address: int) -> None:
        self._addresses.append(address)
        self._write()

    def append(self, word: object) -> None:
        self._words.append(word)
        self._write()

    def _write(self) -> None:
        if self._addresses and self._words:
            self._view.words[self._addresses.popleft()] = self._words.popleft()


def _open(op: channel.PortOp, view: View) -> tuple[_Places, object]:
    """A read is made at once, which is the worst time for one that should have seen a write."""
    if isinstance(op, channel.DepositOp):
        return _Places(view, op.bits, (deposit := _Deposit(view)).expect), deposit
    words = deque[object]()
    return _Places(view, op.bits, lambda address: words.append(view.words[address])), words


def _name(op: channel.Taking) -> str:
    return f"%{op.channel.name_hint}" if op.channel.name_hint else "a channel"


def _together(tasks: Sequence[channel.TaskOp], started: Sequence[Running], moved: list[bool]) -> list[Any]:
    """Runs each task in turn until it yields, and gives the results of all."""
    running, results = dict(zip(tasks, started, strict=True)), dict[channel.TaskOp, tuple[Any, ...]]()
    while running:
        moved[0], waiting = False, dict[channel.TaskOp, channel.Taking]()
        for task, steps in list(running.items()):
            try:
                if op := next(steps):
                    waiting[task] = op
            except StopIteration as end:
                results[task] = end.value
                del running[task]
        if waiting and len(waiting) == len(running) and not moved[0]:
            stuck = (f"{task.task_name.data} waits for {_name(op)}" for task, op in waiting.items())
            raise TepalError(f"the tasks are in deadlock: {', '.join(stuck)}", next(iter(waiting.values())))
    return [value for task in tasks for value in results[task]]


def _task(program: Transcript, op: channel.TaskOp) -> None:
    """The last of the tasks that stand together runs them all."""
    if not isinstance(op.prev_op, channel.TaskOp):
        program.emit("moved = [False]")
    with program.suite(f"def {program.name(op)}()"):
        program.emit("yield")
        program.emit(f"return {tupled(program.names(program.block(op.body.block).operands))}")
    if not isinstance(op.next_op, channel.TaskOp):
        tasks = [op]
        while isinstance(earlier := tasks[0].prev_op, channel.TaskOp):
            tasks.insert(0, earlier)
        started = tupled(f"{program.name(task)}()" for task in tasks)
        results = tupled(program.names(result for task in tasks for result in task.results))
        program.emit(f"{results} = {program.invoke(_together, program.constant(tasks), started, 'moved')}")


def _take(program: Transcript, op: channel.Taking) -> None:
    queue = program.name(op.channel)
    if in_task(op):
        program.emit(f"while not {queue}: yield {program.constant(op)}")
    else:
        fault = Fault(f"{_name(op)} is empty here, and nothing more will come")
        program.emit(f"if not {queue}: raise {program.constant(fault)}")
    program.emit(f"{''.join(f'{name} = ' for name in program.names(op.results))}{queue}.popleft()")


def _give(program: Transcript, op: channel.Giving) -> None:
    """After a signal the others run at once, so that a reader that was let in too soon reads wrong words."""
    item = program.name(op.value) if isinstance(op, channel.PushOp) else None
    program.emit(f"{program.name(op.channel)}.append({item})")
    if in_task(op):
        program.emit("moved[0] = True" + "; yield" * (item is None))


def _share(program: Transcript, op: channel.ShareOp) -> None:
    free = op.number("depth") or op.number("slabs")
    program.assign(op.results, [program.invoke(deque, f"[None] * {free}"), program.invoke(deque)])


TRANSLATORS: dict[type[Operation], Translator] = {
    channel.CreateOp: lambda program, op: program.define(op, program.invoke(deque)),
    channel.SourceOp: lambda program, op: program.define(
        op, program.invoke(deque, f"{program.name(op.memref)}.elements()")
    ),
    channel.SinkOp: lambda program, op: program.define(op, program.invoke(_Sink, program.name(op.memref))),
    **dict.fromkeys(
        (channel.FetchOp, channel.DepositOp),
        lambda program, op: program.define(op, program.invoke(partial(_open, op), program.name(op.memref))),
    ),
    channel.ShareOp: _share,
    channel.TaskOp: _task,
    channel.PopOp: _take,
    channel.WaitOp: _take,
    channel.PushOp: _give,
    channel.SignalOp: _give,
}
