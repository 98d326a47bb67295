"""What lowering knows of a function's tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import cast

from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ....ir import marks
from ....ir.dialects import memref
from ....ir.errors import TepalError
from ....ir.limits import MAX_RANK
from ....ir.types import element_type, shape_of
from ....passes.analysis.linear import Linear
from ....passes.rewriting.edits import replace
from ....passes.rewriting.emit import Emitter
from ...arrays.program import Program, Reader, Tensor, allocate, each
from ...arrays.views import Indices, Size

_PURE = (
    "arith.",
    "math.",
    "complex.",
    "affine.apply",
    "affine.m",
    "scf.if",
    "scf.yield",
    "cf.assert",
    "linalg.",
    "tensor.",
)


@dataclass(frozen=True)
class Computed:
    """A size that is known only at run time."""

    value: SSAValue


def size_of(e: Emitter, form: Linear) -> Size:
    return Computed(e.value(form)) if form.constant is None else form.offset


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


def memref_type(type: Attribute) -> Attribute:
    return MemRefType(type.element_type, type.shape) if isinstance(type, TensorType) else type  # pyright: ignore


def is_pure(block: Block) -> bool:
    """Whether it only computes numbers, so that it may run anywhere and any number of times."""
    ops = [inner for op in block.ops for inner in op.walk()]
    is_nested = any(
        op.name.startswith("linalg.") and op.name not in ("linalg.index", "linalg.yield") for op in ops
    )
    return not is_nested and all(
        op.name.startswith(_PURE) and not any(map(is_tensor, op.results)) for op in ops
    )


@dataclass
class Lowering:
    """A tensor never changes, and nor does the memory that it is read from while it is in use."""

    visit: Callable[[Lowering, Operation], None]
    program: Program = field(default_factory=Program)
    tensors: dict[SSAValue, Tensor] = field(default_factory=dict)
    carried: set[SSAValue] = field(default_factory=set)  # memories that the next iteration overwrites
    handed_on: dict[Operation, list[Tensor]] = field(default_factory=dict)  # those, by the op that fills them
    spent: list[Operation] = field(default_factory=list)  # to be erased, once their users are

    def of(self, e: Emitter, value: SSAValue) -> Tensor:
        """A tensor, a memref, or a number as an array with no dimensions."""
        if value in self.tensors:
            return self.tensors[value]
        if isinstance(value.type, MemRefType):
            sizes = enumerate(shape_of(value.type))
            return Tensor.of(value, [Computed(e.dimension(value, at)) if n is None else n for at, n in sizes])
        if is_tensor(value):
            raise TepalError("this uses a tensor that is defined further down; reorder the blocks", e.origin)
        return Tensor(shape=(), element=value.type, source=lambda e, at: value)

    def give(self, op: Operation, *results: Tensor | SSAValue) -> None:
        """What the results of `op` have become."""
        if not any(map(is_tensor, op.results)):
            return replace(op, cast(Sequence[SSAValue], results))
        for value, tensor in zip(op.results, cast(Sequence[Tensor], results), strict=True):
            wanted = shape_of(value.type)
            fits = len(wanted) == len(tensor.shape) and tensor.element == element_type(value.type)
            pairs = list(zip(wanted, tensor.shape, strict=False))
            if not fits or any(
                isinstance(size, int) and (size < 0 or n not in (None, size)) for n, size in pairs
            ):
                shape = "".join(f"{size if isinstance(size, int) else '?'}x" for size in tensor.shape)
                raise TepalError(f"'{op.name}' gives tensor<{shape}{tensor.element}>, not {value.type}", op)
            if len(wanted) > MAX_RANK:
                raise TepalError(
                    f"the type {value.type} is not supported: the limit is {MAX_RANK} dimensions", op
                )
            shape = tuple(size if n is None else n for n, size in pairs)
            self.tensors[value] = Tensor(
                shape=shape, steps=tensor.steps, element=tensor.element, source=tensor.source
            )
            if isinstance(tensor.source, SSAValue) and isinstance(tensor.source.owner, Operation):
                tensor.source._name = tensor.source.name_hint or value.name_hint
        self.spent.append(op)

    def as_memref(self, e: Emitter, value: SSAValue, *, is_own: bool = False) -> SSAValue:
        """A memory with the elements of a tensor. With `is_own`, one that may be changed."""
        tensor = self.tensors[value]
        if is_own or not isinstance(tensor.source, SSAValue) or tensor.steps or tensor.source in self.carried:
            tensor = self.program.snapshot(e, tensor)
            tensor.memory._name = value.name_hint
        to = memref_type(value.type)
        return tensor.memory if tensor.memory.type == to else e.op(memref.CastOp, tensor.memory, to=to)

    def fixed(self, e: Emitter, source: Tensor) -> Tensor:
        """A copy of a memref, which anything might change later."""
        result = allocate(e, source.element, source.shape)
        self.program.assign(e, result, source)
        return result

    def define(
        self, e: Emitter, shape: Sequence[Size], element: Attribute, read: Reader, *, is_pure: bool = True
    ) -> Tensor:
        """One that is not pure, or that has settings, is made where it stands."""
        if is_pure and not marks.settings_of(e.origin):
            return self.program.define(e, shape, read)
        result = allocate(e, element, shape)
        with each(e, shape) as (nest, inner, at):
            nest.attributes |= marks.settings_of(e.origin)
            inner.store(read(inner, at), result.memory, at)
        return result

    def run(
        self, e: Emitter, block: Block, given: Sequence[SSAValue | None], at: Indices = ()
    ) -> list[SSAValue]:
        """What a copy of `block` yields. `at` is what `linalg.index` gives, and None an unused argument."""
        values: dict[SSAValue, SSAValue] = {
            old: new for old, new in zip(block.args, given, strict=False) if new
        }
        if len(block.args) > len(given) or any(old.type != new.type for old, new in values.items()):
            raise TepalError(
                f"the arguments of this body do not fit the operands of '{e.origin.name}'", e.origin
            )
        copies = [e.standing_for(op).insert(op.clone(values)) for op in block.ops]
        for old, new in values.items():
            new._name = new.name_hint or (old.name_hint if isinstance(new.owner, Operation) else None)
        for op in [
            x for copy in copies for x in copy.walk() if x.name == "linalg.index" and _is_own(x, copy)
        ]:
            self.give(op, Emitter.before(op).value(at[op.properties["dim"].value.data]))  # pyright: ignore
        *steps, end = copies
        if end.name not in ("linalg.yield", "tensor.yield"):
            raise TepalError(f"the body of '{e.origin.name}' must end in a yield of its dialect", end)
        for op in steps:
            if op.parent:
                self.visit(self, op)
        results = list(end.operands)
        Rewriter.erase_op(end)
        return results


def _is_own(index: Operation, top: Operation) -> bool:
    """Whether no other op of `linalg` lies between."""
    while index is not top:
        index = cast(Operation, index.parent_op())
        if index.name.startswith("linalg."):
            return False
    return True
