"""Tasks, which run at once, and the channels between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import I64, IntegerAttr, IntegerType, MemRefType, StringAttr, i64
from xdsl.ir import Attribute, Operation, ParametrizedAttribute, Region, SSAValue, TypeAttribute
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParamAttrConstraint,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator
from xdsl.utils.exceptions import VerifyException

from . import syntax

SHARED = "channel.shared"  # on an allocation: one task writes it, and others read it
PERIOD = "channel.period"  # on a function: the cycles that a run is meant to take
WHOLE = "channel.whole"  # on a shared allocation: it is handed over only when all of it is written


@irdl_attr_definition
class FifoType(ParametrizedAttribute, TypeAttribute):
    """A queue of scalars, which one task pushes and one pops."""

    name = "channel.fifo"
    element_type: Attribute


@irdl_attr_definition
class SemaphoreType(ParametrizedAttribute, TypeAttribute):
    """A count, which one task raises and one lowers."""

    name = "channel.semaphore"


def _number(value: int | None) -> IntegerAttr[I64] | None:
    return None if value is None else IntegerAttr(value, i64)


class _Sized(IRDLOperation):
    """An op whose properties are all counts."""

    irdl_options = (ParsePropInAttrDict(),)

    def number(self, name: str) -> int:
        """One of them, or 0."""
        given = self.properties.get(name)
        return given.value.data if isinstance(given, IntegerAttr) else 0

    def verify_(self) -> None:
        for name in (name for name in self.properties if self.number(name) < 1):
            raise VerifyException(f"the {name} must be at least 1")


@irdl_op_definition
class CreateOp(_Sized):
    """An empty FIFO with room for `depth` items. With no depth, it gets what its tasks need.

    One that a pass has found says how many `items` go through it in a run.
    """

    name = "channel.create"
    depth = opt_prop_def(IntegerAttr[I64])
    items = opt_prop_def(IntegerAttr[I64])
    result = result_def(FifoType)

    def __init__(self, element: Attribute, depth: int | None = None, items: int | None = None) -> None:
        properties = {"depth": _number(depth), "items": _number(items)}
        super().__init__(result_types=[FifoType(element)], properties=properties)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        depth, attributes = parser.parse_optional_integer(), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        given = {"depth": _number(depth), "items": attributes.pop("items", None)}
        return cls.build(result_types=[parser.parse_type()], properties=given, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.number('depth')}" if self.depth else "")
        printer.print_op_attributes(self.attributes | ({"items": self.items} if self.items else {}))
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


class _ArrayStream(IRDLOperation):
    T: ClassVar = VarConstraint("T", AnyAttr())
    memref = operand_def(MemRefType.constr(T))
    result = result_def(ParamAttrConstraint(FifoType, (T,)))
    assembly_format = "$memref attr-dict `:` type($memref)"

    def __init__(self, memory: SSAValue) -> None:
        element = cast(MemRefType, memory.type).element_type
        super().__init__(operands=[memory], result_types=[FifoType(element)])


@irdl_op_definition
class SourceOp(_ArrayStream):
    """The elements that an argument has now, in row-major order. In hardware, an input stream."""

    name = "channel.source"


@irdl_op_definition
class SinkOp(_ArrayStream):
    """What is pushed fills an argument or a result, in row-major order. In hardware, an output stream."""

    name = "channel.sink"


class PortOp(IRDLOperation):
    """A way to an argument in external memory, whose elements pass through `words` as `places` asks for them.

    A request's low half has the row-major position of its first element, and its high half their number.
    """

    memref = operand_def(MemRefType)
    places = result_def(FifoType)
    words = result_def(FifoType)
    assembly_format = "$memref attr-dict `:` type($memref) `,` type($places) `,` type($words)"

    def __init__(self, memory: SSAValue) -> None:
        kind = cast(MemRefType, memory.type)
        places = IntegerType(2 * kind.element_count().bit_length())
        super().__init__(operands=[memory], result_types=[FifoType(places), FifoType(kind.element_type)])

    @property
    def bits(self) -> int:
        """Of each half of a request."""
        return cast(MemRefType, self.memref.type).element_count().bit_length()

    def verify_(self) -> None:
        element = cast(MemRefType, self.memref.type).element_type
        if self.result_types != (FifoType(IntegerType(2 * self.bits)), FifoType(element)):
            raise VerifyException(f"expected FIFOs of i{2 * self.bits} and of {element}")


@irdl_op_definition
class FetchOp(PortOp):
    """The elements are read at any time between their request and their pop."""

    name = "channel.fetch"


@irdl_op_definition
class DepositOp(PortOp):
    """What is pushed is written, in order, by the end of the run."""

    name = "channel.deposit"


@irdl_op_definition
class PopOp(IRDLOperation):
    """Waits for an item, and takes it."""

    name = "channel.pop"
    T: ClassVar = VarConstraint("T", AnyAttr())
    channel = operand_def(ParamAttrConstraint(FifoType, (T,)))
    result = result_def(T)
    assembly_format = "$channel attr-dict `:` type($channel)"

    def __init__(self, channel: SSAValue) -> None:
        super().__init__(operands=[channel], result_types=[cast(FifoType, channel.type).element_type])


@irdl_op_definition
class PushOp(IRDLOperation):
    """Waits for room, and adds an item."""

    name = "channel.push"
    T: ClassVar = VarConstraint("T", AnyAttr())
    value = operand_def(T)
    channel = operand_def(ParamAttrConstraint(FifoType, (T,)))
    assembly_format = "$value `,` $channel attr-dict `:` type($channel)"

    def __init__(self, value: SSAValue, channel: SSAValue) -> None:
        super().__init__(operands=[value, channel])


@irdl_op_definition
class ShareOp(_Sized):
    """One task writes `memref`, in `slabs` parts a run, and another reads it.

    The writer waits on `free` before each slab, and signals `full` after it. The reader waits on `full`, and
    signals `free`. With a `depth`, so many slabs are free at first, and the tasks keep them apart themselves.

    With none, the memory is folded into a ring with room for as many as the tasks need. In words of a bank,
    a slab is in use with at most `window` of them, and reaches `stride` further than the one before; or
    `jump` further, if it is the first of a run.
    """

    name = "channel.share"
    memref = operand_def(MemRefType)
    slabs = opt_prop_def(IntegerAttr[I64])
    depth = opt_prop_def(IntegerAttr[I64])
    window = opt_prop_def(IntegerAttr[I64])
    stride = opt_prop_def(IntegerAttr[I64])
    jump = opt_prop_def(IntegerAttr[I64])
    free = result_def(SemaphoreType)
    full = result_def(SemaphoreType)
    assembly_format = "$memref attr-dict `:` type($memref)"

    def __init__(self, memory: SSAValue, **numbers: int) -> None:
        properties = {name: _number(value) for name, value in numbers.items()}
        super().__init__(operands=[memory], result_types=[SemaphoreType()] * 2, properties=properties)

    def verify_(self) -> None:
        super().verify_()
        if self.depth is None and None in (self.slabs, self.window, self.stride, self.jump):
            raise VerifyException("expected a depth, or else slabs, a window, a stride and a jump")


class _SemaphoreOp(IRDLOperation):
    channel = operand_def(SemaphoreType)
    assembly_format = "$channel attr-dict"

    def __init__(self, semaphore: SSAValue) -> None:
        super().__init__(operands=[semaphore])


@irdl_op_definition
class WaitOp(_SemaphoreOp):
    """Waits until the count is above 0, and lowers it. No later access to the shared memory comes sooner."""

    name = "channel.wait"


@irdl_op_definition
class SignalOp(_SemaphoreOp):
    """Raises the count, once the earlier accesses to the shared memory are over."""

    name = "channel.signal"


@irdl_op_definition
class TaskOp(IRDLOperation):
    """Runs at once with the tasks next to it. Its results are there when all of them have ended."""

    name = "channel.task"
    task_name = prop_def(StringAttr)
    body = region_def("single_block")
    outputs = var_result_def()
    assembly_format = "$task_name (`->` type($outputs)^)? $body attr-dict"

    def __init__(self, name: str, body: Region, types: Sequence[Attribute] = ()) -> None:
        super().__init__(regions=[body], result_types=[types], properties={"task_name": StringAttr(name)})

    def verify_(self) -> None:
        end = self.body.block.last_op
        if not isinstance(end, YieldOp) or end.operand_types != self.result_types or self.body.block.args:
            raise VerifyException("a task takes no arguments, and ends with a 'channel.yield' of its results")
        if (parent := self.parent_op()) is None or parent.name != "func.func":
            raise VerifyException("a task stands directly in a function")


@irdl_op_definition
class YieldOp(IRDLOperation):
    name = "channel.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator(), HasParent(TaskOp))
    assembly_format = "attr-dict ($values^ `:` type($values))?"

    def __init__(self, *values: SSAValue) -> None:
        super().__init__(operands=[values])


ChannelType = FifoType | SemaphoreType
Taking = PopOp | WaitOp
Giving = PushOp | SignalOp
Transfer = Taking | Giving


def transfers_in(*ops: Operation) -> list[Transfer]:
    """In program order."""
    return [inner for op in ops for inner in op.walk() if isinstance(inner, Transfer)]


def tasks_of(function: Operation) -> list[TaskOp]:
    return [op for block in function.regions[0].blocks for op in block.ops if isinstance(op, TaskOp)]


DIALECT = syntax.dialect("channel", globals(), FifoType, SemaphoreType)
