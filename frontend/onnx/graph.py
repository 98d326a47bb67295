"""A model's graph to a function. It has no text, so node n stands on line n of a listing."""

from __future__ import annotations

import inspect
import linecache
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.helper import get_attribute_value, tensor_dtype_to_np_dtype
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region, SSAValue

from ...ir.errors import Place, TepalError, respelling
from ...passes.analysis.queries import Counted
from ..names import give_name
from ..python import arrays
from ..python.builder import Builder, Lessons
from ..python.module import finished
from ..python.types import ArrayType, named_by
from . import operators
from .files import to_array
from .fixed import plain
from .operators.common import check_words
from .traced import Tensor, Traced, Varying

_STANDARD = ("", "ai.onnx")
_FAULTS = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)


def _identifier(name: str) -> str:
    return re.sub(r"^(?=\d|$)", "n", re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_"))


def _printable(text: object) -> str:
    return text if isinstance(text, str) and text.isprintable() else repr(text)


def _operator(node: onnx.NodeProto) -> operators.Operator | None:
    """QONNX's have gone under several domains, and under none."""
    return (node.domain in _STANDARD and operators.STANDARD.get(node.op_type)) or operators.QONNX.get(
        node.op_type
    )


@dataclass(frozen=True)
class Graph:
    model: onnx.ModelProto
    path: Path
    top: str | None  # the tensor to give, in place of the model's outputs

    def place(self, node: int | None = None) -> Place:
        """The line after the nodes' is the graph's own."""
        return Place(str(self.path), (len(self.model.graph.node) if node is None else node) + 1, 1)

    def list_nodes(self) -> None:
        """Makes the listing what messages and reports quote."""
        lines = [
            f"{', '.join(x.output)} = {x.op_type}({', '.join(x.input)})" + f"  # {x.name}" * bool(x.name)
            for x in self.model.graph.node
        ]
        lines.append(f"graph({', '.join(each.name for each in self.inputs)}) -> {', '.join(self.outputs)}")
        linecache.cache[str(self.path)] = 0, None, [_printable(x) + "\n" for x in lines], str(self.path)

    @cached_property
    def inputs(self) -> list[onnx.ValueInfoProto]:
        stored = {each.name for each in self.model.graph.initializer}
        return [each for each in self.model.graph.input if each.name not in stored]

    @property
    def outputs(self) -> list[str]:
        return [self.top] if self.top else [each.name for each in self.model.graph.output]

    @cached_property
    def opset(self) -> int:
        return max((x.version for x in self.model.opset_import if x.domain in _STANDARD), default=1)

    def needed(self) -> list[tuple[int, onnx.NodeProto]]:
        """The nodes that the outputs depend on. All that have no operator here are refused at once."""
        nodes, wanted, found = list(enumerate(self.model.graph.node)), set(self.outputs), []
        if self.top and self.top not in (names := [name for _, node in nodes for name in node.output]):
            advice = respelling(self.top, names) or "name the output of a node"
            raise TepalError(f"the model has no tensor {self.top!r}; {advice}", self.place())
        for at, node in reversed(nodes):
            if not wanted.isdisjoint(filter(None, node.output)):
                wanted.update(node.input)
                found.insert(0, (at, node))
        if unknown := [(at, node) for at, node in found if _operator(node) is None]:
            listed = "".join(f"\n  {self._label(at)}" for at, _ in unknown)
            advice = (
                "write each with the operators that tepal has, or end the model before it with --top TENSOR"
            )
            raise TepalError(
                f"these nodes have operators that are not supported; {advice}{listed}",
                self.place(unknown[0][0]),
            )
        return found

    def _label(self, at: int) -> str:
        node = self.model.graph.node[at]
        kind = node.op_type if node.domain in _STANDARD else f"{node.domain}.{node.op_type}"
        return _printable(f"node {at + 1}, '{node.name or ''.join(node.output[:1])}' ({kind})")

    def _type(self, given: onnx.ValueInfoProto) -> ArrayType:
        tensor = given.type.tensor_type
        is_typed = tensor.elem_type in onnx.helper.get_all_tensor_dtypes() and tensor.HasField("shape")
        if not is_typed or (element := named_by(tensor_dtype_to_np_dtype(tensor.elem_type))) is None:
            kinds = "a tensor of known rank that holds booleans, integers of 8 to 64 bits or IEEE floats"
            raise TepalError(f"the input {given.name!r} must be {kinds}", self.place())
        sizes = (each.dim_value if each.HasField("dim_value") else -1 for each in tensor.shape.dim)
        return ArrayType(element, tuple(size if size >= 0 else None for size in sizes))

    def _start(self, types: Sequence[ArrayType]) -> Builder:
        entry = Block(arg_types=[each.stored for each in types])
        b, name = Builder(entry, self.place(), Lessons()), self.top or _identifier(self.path.stem)
        b.located(FuncOp(name, (list(entry.arg_types), []), Region(entry)))
        b.findings.symbols.add(name)
        for given, value in zip(self.inputs, entry.args, strict=True):
            own, taken = _identifier(given.name), {each.name_hint for each in entry.args}
            give_name(value, next(x for n in count() if (x := f"{own}_{n}" if n else own) not in taken))
        return b

    def signature(self) -> ModuleOp:
        """A function of the inputs that does nothing. A size that the model leaves open is `?`."""
        return finished(self._start([*map(self._type, self.inputs)]), [])

    def translate(self, shapes: Mapping[str, tuple[int, ...]]) -> ModuleOp:
        """`shapes` are those of the inputs that leave a size open, keyed "arg0" and so on."""
        nodes, types = self.needed(), list(self._input_types(shapes))
        b = self._start(types)
        stored = {each.name: each for each in self.model.graph.initializer}
        tensors: dict[str, Tensor] = {"": None}
        for given, type, value in zip(self.inputs, types, b.block.args, strict=True):
            tensors[given.name] = Traced(b, arrays.argument(b, value, type))

        def tensor(name: str) -> Tensor:
            if name not in tensors:
                if name not in stored:
                    raise b.error(f"no earlier node gives the tensor {name!r}")
                tensors[name] = to_array(stored[name], self.path.parent, b.place)
            return tensors[name]

        for at, node in nodes:
            with b.at(self.place(at)):
                given, before = [*map(tensor, node.input)], len(b.findings.program.definitions)
                own = _identifier(node.name or "".join(node.output[:1]))
                b.table_name = f"{own}_table"
                results = self._run(b, at, given)
                tensors |= {name: x for name, x in zip(node.output, results, strict=False) if name}
                _name(b, own, before)
        return finished(b, [_result(b, tensor(name)) for name in self.outputs])

    def _input_types(self, shapes: Mapping[str, tuple[int, ...]]) -> Iterator[ArrayType]:
        """An open first size is the batch's, which is 1 unless it is given."""
        for at, given in enumerate(self.inputs):
            type = self._type(given)
            shape = shapes.get(f"arg{at}") or tuple(
                1 if n is None and not k else n for k, n in enumerate(type.shape)
            )
            if None in shape:
                advice = "give its shape with --data, or under `sizes` in the settings"
                raise TepalError(f"the input {given.name!r} is {type}; {advice}", self.place())
            yield ArrayType(type.element, shape)

    def _run(self, b: Builder, at: int, given: Sequence[Tensor]) -> Sequence[Tensor]:
        node = self.model.graph.node[at]
        operator = _operator(node)
        assert operator is not None
        context = {"opset": self.opset, "outputs": len(node.output)}
        try:
            named = {each.name: self._attribute(b, each) for each in node.attribute}
            named |= {key: x for key, x in context.items() if key in inspect.signature(operator).parameters}
            with np.errstate(all="ignore"):
                results = operator(*given, **named)
            results = [
                x if isinstance(x, Varying) else np.asarray(x)
                for x in (results if isinstance(results, tuple) else [results])
            ]
            check_words(max(each.size for each in results))
        except TepalError as error:
            raise b.error(f"{self._label(at)}: {error.message}") from None
        except _FAULTS as error:
            cause = re.sub(r"^\S+\(\) ", "it ", str(error)).replace("keyword argument", "attribute")
            shapes = ", ".join(f"{each.dtype}{list(each.shape)}" for each in given if each is not None)
            raise b.error(
                f"{self._label(at)} cannot take {shapes or 'no inputs'} with its attributes: {cause}"
            ) from None
        return results

    def _attribute(self, b: Builder, attribute: onnx.AttributeProto) -> Any:
        value = get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return to_array(value, self.path.parent, b.place)
        return value.decode() if isinstance(value, bytes) else value


def _name(b: Builder, name: str, before: int) -> None:
    """The loops and memories of all but the first so many definitions are called after their node."""
    definitions = b.findings.program.definitions
    for definition in islice(reversed(definitions.values()), len(definitions) - before):
        give_name(definition.memory, name)
        for loop in (op for op in definition.nest.walk() if isinstance(op, Counted)):
            counter = loop.body.block.args[0]
            if counter.name_hint in ("i", "r"):  # the outermost, and that of a sum
                counter._name = f"{name}_{counter.name_hint}"


def _result(b: Builder, tensor: Tensor) -> SSAValue:
    array = (plain(tensor) if isinstance(tensor, Varying) else Traced(b, tensor)).array
    return arrays.snapshot(b, array).memory  # pyright: ignore[reportReturnType]
