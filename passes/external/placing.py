"""Which arrays stay in external memory, and how each nest reaches them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir import marks
from ...ir.dialects import channel
from ...ir.functions import kernel_of
from ...ir.types import is_array
from ..analysis.queries import (
    Access,
    Loop,
    access_of,
    accesses_in,
    ancestors,
    by_memory,
    dimensions_of,
    settings_of,
)
from ..normalise.normal_form import NormalFormPass
from ..simplify.canonical import simplify
from .requests import is_read_only, request
from .tiles import Arrays, Sizes, box_of, bytes_of, choose_tiles, counter_of, tile

_SHARE = 4  # An array that takes more than this part of the budget is large.


@dataclass(frozen=True)
class KeepInMemory(NormalFormPass):
    """A large argument that a nest does not go through in order moves in tiles, or a word at a time.

                                              %places, %words = channel.fetch %table
    affine.for %i = 0 to 64 {                 affine.for %i = 0 to 64 { channel.push %at[%i], %places }
      %y[%i] = %table[%at[%i]]          ->    affine.for %i = 0 to 64 { %y[%i] = channel.pop %words }
    }

    The tiles of a nest take at most `budget` bytes. No word that the kernel has written is read from memory,
    so an array that would need that is left to stream-arguments.
    """

    name = "keep-in-memory"

    budget: int = 1 << 16

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not (channel.tasks_of(kernel_of(op)) or channel.transfers_in(op)):
            super().apply(ctx, op)

    def run(self, function: FuncOp) -> None:
        large = [x for x in function.args if is_array(x.type) and marks.STORAGE not in settings_of(x)]
        large = [x for x in large if bytes_of(x, dimensions_of(x)) * _SHARE > self.budget]
        for root in [op for op in function.body.ops if isinstance(op, Loop)] * bool(large):
            arrays = {
                x: own for x, own in by_memory(accesses_in(root)).items() if x in large and _is_free(x, root)
            }
            if unordered := {x: own for x, own in arrays.items() if not self._is_in_order(own, root)}:
                if sizes := choose_tiles(root, arrays, self.budget):
                    self._in_tiles(function, root, arrays, sizes)
                else:
                    self._in_words(function, root, unordered)
        if large:
            simplify(function)

    def _is_in_order(self, accesses: Sequence[Access], root: Operation) -> bool:
        """Whether the outer loops sweep its outer dimensions, and leave little in use at a time."""
        memory, swept = accesses[0].memory, dict[SSAValue, int]()
        loops = [op for op in ancestors(accesses[0].op) if all(op.is_ancestor(x.op) for x in accesses)]
        counters = [counter_of(op) for op in reversed(loops) if root.is_ancestor(op)]
        shape = [side.extent for side in box_of(accesses, {})]
        axes = [axis for axis, extent in enumerate(shape) if extent > 1]
        for counter, axis in zip(counters, axes, strict=False):
            side = counter and box_of(accesses, swept := {**swept, counter: 1})[axis]
            if not (counter and side and side.weights.get(counter, 0) > 0):
                break
            shape[axis] = side.extent
            if side.extent > 1:
                break
        return bytes_of(memory, shape) * _SHARE <= self.budget

    def _in_tiles(self, function: FuncOp, root: Operation, arrays: Arrays, sizes: Sizes) -> None:
        known = set(function.body.ops)
        tile(root, arrays, sizes)
        for nest in [op for op in function.body.ops if op not in known]:
            request(function, nest, [access for access in accesses_in(nest) if access.memory in arrays])

    def _in_words(self, function: FuncOp, root: Operation, arrays: Arrays) -> None:
        """Stores keep their order only within one port."""
        able = [x for x, own in arrays.items() if is_read_only(x) or len(own) == 1]
        done = request(function, root, [access for access in accesses_in(root) if access.memory in able])
        for name in dict.fromkeys(access.memory.name_hint or "an array" for access in done):
            marks.remark(root, f"{name} stays in memory, and each access to it is a request")


def _is_free(memory: SSAValue, root: Operation) -> bool:
    """Whether no other nest, and no result, depends on what this one writes, or the other way round."""
    users = [use.operation for use in memory.uses]
    return is_read_only(memory) or all(access_of(op) and root.is_ancestor(op) for op in users)
