"""The functions of the C library and of gcc that become ops. `library.c` has those that are plain C."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation

from ...ir.dialects import arith, math
from ...ir.semantics.scalars import ELEMENTARY
from ...passes.rewriting.emit import SCALAR_OPS
from . import copies
from .builder import FALSE, known
from .context import Context
from .memory import address_of
from .operators import cast, convert, number, pointer
from .tree import Node
from .types import BOOL, INT, Float, Integer, unsigned
from .values import Number, Value

_SAME_NAME = (
    *ELEMENTARY.split(),
    "sqrt",
    "cbrt",
    "floor",
    "ceil",
    "trunc",
    "round",
    "atan2",
    "copysign",
    "fma",
)
_MATH: dict[str, type[Operation]] = {
    **{name: SCALAR_OPS[f"math.{name}"] for name in _SAME_NAME},
    **dict.fromkeys(("rint", "nearbyint"), math.RoundEvenOp),
    "fabs": math.AbsFOp,
    "pow": math.PowFOp,
    "fmod": SCALAR_OPS["arith.remf"],
    "fmin": arith.MinnumfOp,
    "fmax": arith.MaxnumfOp,
}
_COUNTS = {"popcount": "math.ctpop", "clz": "math.ctlz", "ctz": "math.cttz"}
_PRINTING = ("printf", "fprintf", "puts", "fputs", "putchar", "fputc", "putc", "fflush", "perror")
_HEAP = ("malloc", "calloc", "realloc", "free", "aligned_alloc", "posix_memalign", "alloca", "strdup")


def call(t: Context, node: Node, *, is_used: bool) -> Value:
    b, name = t.b, node.value.removeprefix("__builtin_")
    if name in _PRINTING and not is_used:
        for argument in reversed(node.children):
            t.discard(argument)
        return None
    if rule := _RULES.get(name):
        return rule(t, node)
    if (kind := _MATH.get(name) or _MATH.get(name.removesuffix("f"))) and isinstance(node.type, Float):
        return Number(node.type, b.op(kind, *(x.term for x in _numbers(t, node))))
    if name.rstrip("l") in _COUNTS:
        (operand,) = _numbers(t, node)
        if not name.startswith("popcount"):
            b.require(b.compare("ne", operand.term, 0), f"{node.value} is not defined for 0")
        return cast(b, Number(operand.type, b.op(SCALAR_OPS[_COUNTS[name.rstrip("l")]], operand.term)), INT)
    if name in _PRINTING:
        raise b.error(f"{name} has no hardware, and so no result; do not use its value")
    if name in _HEAP:
        raise b.error(f"hardware has no heap for {name}; use an array of the largest size that is needed")
    if name.startswith("va_"):
        raise b.error("tepal has no hardware for a variable number of arguments; pass an array")
    raise b.error(f"{node.value} has no body; define it in this file, or #include the file that does")


def _numbers(t: Context, node: Node) -> list[Number]:
    return [number(t.b, t.converted(each, each.type)) for each in reversed(node.children)][::-1]


def _absolute(t: Context, node: Node) -> Value:
    (operand,) = _numbers(t, node)
    return Number(operand.type, t.b.op(math.AbsIOp, operand.term))


def _classify(t: Context, node: Node) -> Value:
    b, name, (x,) = t.b, node.value.removeprefix("__builtin_"), _numbers(t, node)
    infinity = known(float("inf"), x.type.ir)
    if name == "isnan":
        return Number(BOOL, b.compare("uno", x.term, x.term))
    if name == "isfinite":
        return Number(BOOL, b.compare("olt", b.op(math.AbsFOp, x.term), infinity))
    if name == "signbit":
        return Number(BOOL, b.compare("slt", b.op(arith.BitcastOp, x.term, to=IntegerType(x.type.size)), 0))
    sign = b.select(b.compare("olt", x.term, 0), known(-1, INT.ir), known(1, INT.ir))
    return Number(
        INT, b.select(b.compare("oeq", b.op(math.AbsFOp, x.term), infinity), sign, known(0, INT.ir))
    )


def _memory(t: Context, node: Node) -> Value:
    length, source, target = (t.value(each) for each in reversed(node.children))
    target = pointer(t.b, target)
    count = copies.length_of(t, cast(t.b, number(t.b, length), unsigned(64)).term)
    if node.value.endswith("memset"):
        copies.fill(t, target, source, count)
    else:
        copies.copy(t, target, pointer(t.b, source), count, may_overlap=node.value.endswith("memmove"))
    return target


def _assert(t: Context, node: Node) -> None:
    text = next(each.value for each in node.children[1].walk() if each.kind == "string")
    t.b.require(t.condition(node.children[0]), f"assert({text.decode(errors='replace')})")


def _stop(t: Context, node: Node) -> None:
    t.b.require(FALSE, f"the kernel calls {node.value}")


def _exit(t: Context, node: Node) -> None:
    """Where `main` is the kernel, it returns from there."""
    main = t.frames[0]
    if main.function.name != "main":
        return _stop(t, node)
    status = t.value(node.children[0])
    if main.result:
        copies.assign(t, address_of(main.result), convert(t.b, status, main.result.type))
    t.flow.jump(main.returned)


def _overflow(t: Context, node: Node) -> Value:
    """gcc's checked arithmetic."""
    b, (*operands, result) = t.b, node.children
    numbers, target = [number(b, t.converted(x, x.type)) for x in operands], pointer(b, t.value(result))
    if not isinstance(target.type, Integer):
        raise b.error("expected a pointer to an integer")
    width = (
        sum(each.type.size for each in numbers) + 1
        if "mul" in node.value
        else 2 + max(x.type.size for x in numbers)
    )
    wide = Integer(max(width, target.type.size + 1), True, 0)
    kind = SCALAR_OPS[f"arith.{node.value.removesuffix('_overflow')[-3:]}i"]
    exact = Number(wide, b.op(kind, *(cast(b, each, wide).term for each in numbers)))
    copies.assign(t, target, kept := cast(b, exact, target.type))
    return Number(BOOL, b.compare("ne", exact.term, cast(b, kept, wide).term))


_RULES: dict[str, Callable[[Context, Node], Value]] = {
    **dict.fromkeys(("abs", "labs", "llabs"), _absolute),
    **dict.fromkeys(("isnan", "isinf", "isinf_sign", "isfinite", "signbit"), _classify),
    **dict.fromkeys(("memcpy", "memmove", "memset"), _memory),
    **dict.fromkeys(("abort", "trap", "unreachable"), _stop),
    **dict.fromkeys(("add_overflow", "sub_overflow", "mul_overflow"), _overflow),
    "expect": lambda t, node: t.value(node.children[0]),
    "__tepal_assert": _assert,
    "exit": _exit,
}
