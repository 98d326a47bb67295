"""The dialects that tepal knows."""

from functools import partial
from importlib import import_module

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.func import Func
from xdsl.ir import Dialect

_MODULES = (
    "affine",
    "arith",
    "cf",
    "channel",
    "complex",
    "daphne",
    "enzyme",
    "llvm",
    "math",
    "memref",
    "scf",
    "ub",
    "vector",
)


def _load(name: str) -> Dialect:
    return import_module(f".dialects.{name}", __package__).DIALECT


def make_context() -> Context:
    """A context that imports each dialect when it is first used, and keeps unknown attributes as text."""
    context = Context(allow_unregistered=True)
    context.load_dialect(Builtin)
    context.load_dialect(Func)
    for name in _MODULES:
        context.register_dialect(name, partial(_load, name))
    return context
