"""A valid kernel, with its settings, for every seed."""

import re
from math import prod
from random import Random

from tepal.targets import DEFAULT, FAMILIES

from .addresses import Array, Variable
from .case import SMALL, SMALL_NAME, Case
from .expressions import INTEGERS
from .statements import Statements, listed

# The share of kernels that have each feature.
FEATURES = {
    "imperfect": 0.6, "carried": 0.5, "products": 0.5, "moving bounds": 0.45, "branches": 0.45, "sums": 0.4,
    "scf": 0.3, "steps": 0.3, "strides": 0.3, "indirect": 0.3, "operators": 0.25, "widths": 0.2,
    "locals": 0.2, "factors": 0.2, "banking": 0.2, "divisions": 0.15, "parallel": 0.15, "while": 0.15,
    "crowded": 0.15, "hazardous": 0.15, "floats": 0.1, "calls": 0.08, "large": 0.08,
}  # fmt: skip
# Half the kernels have a theme's features too, and fewer others: some choices need several at once.
THEMES = (
    {"dense", "products"},
    {"dense", "imperfect", "carried"},
    {"dense", "imperfect", "moving bounds", "sums"},
    {"independent", "carried", "products", "while", "moving bounds"},
    {"independent", "dense", "imperfect", "products"},
    {"dense", "crowded", "moving bounds"},
    {"dense", "crowded", "imperfect", "branches"},
    {"dense", "tables"},
    {"indirect", "products"},
    {"indirect", "products", "imperfect", "branches"},
    {"indirect", "crowded", "branches"},
    {"imperfect", "moving bounds", "factors", "carried"},
)
FACTORS = (1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8)
CLOCKS = (30, 60, 100, 100, 100, 150, 200, 300)  # in hundredths of the family's default
DEVICES = (DEFAULT, *FAMILIES.values())
MAX_WORDS = 400  # of all arrays; they are loaded a word a cycle
DEEP_WORDS = 9000  # a bank this deep takes longer to read; most of it goes unused
MAX_LINES = 110


def generate(seed, theme=None):
    random = Random(seed)
    theme = theme or (random.choice(THEMES) if random.random() < 0.5 else set())
    features = theme | {
        name for name, share in FEATURES.items() if random.random() < share / (1 + bool(theme))
    }
    while not (source := _kernel(Statements(random, features))):
        pass
    factor, clock, family = random.choice(FACTORS), random.choice(CLOCKS), random.choice(DEVICES)
    return Case(source, factor, clock * family.clock // 100, seed, family.name)


def _kernel(writer):
    """Its text, unless it came out too large."""
    usual = (
        writer.pick("f16", "f32") if writer.chance(0.7, "floats") else writer.pick("i8", "i16", "i16", "i32")
    )
    for name in "A" if "crowded" in writer.features else "ABC"[: writer.pick(1, 2, 2, 3)]:
        element = writer.pick(*INTEGERS) if writer.chance(0.5, "widths") else usual
        rank = 2 if writer.chance(0.5, "dense") else writer.pick(1, 1, 1, 1, 2, 2, 2, 2, 0, 3)
        writer.arrays.append(Array(f"%{name}", element, [1] * rank))
    local = Array("%local", usual, [1] * writer.pick(0, 1, 1, 2))
    writer.arrays += [local] * ("locals" in writer.features)
    writer.scope.variables[f"%{SMALL_NAME}"] = Variable(0, SMALL, "symbol")
    writer.scope.values.append(("%x", usual))
    if writer.chance(0.2, "moving bounds"):
        name = writer.picked()
        writer.scope.variables[name] = Variable(0, SMALL, "symbol")
    writer.block()

    arrays, returned = [*writer.arrays, *writer.outputs, writer.picks], writer.scope.values[1:][-3:]
    if sum(prod(array.shape) for array in arrays) > MAX_WORDS * writer.scale or len(writer.lines) > MAX_LINES:
        return None
    used = set(re.findall(r"%\w+", " ".join(writer.lines)))
    table = writer.picks if writer.picks.name in used and writer.chance(0.4) else None
    parameters = [
        f"{array.name}: {array.type} {_banking(writer, array)}"
        for array in arrays
        if array not in (local, table) and array.name in used
    ]
    parameters += [f"%{SMALL_NAME}: index", f"%x: {usual}"]
    values, types = (listed(pair[at] for pair in returned) for at in (0, 1))
    lines = [
        *writer.callees,
        *([_table(writer, table)] if table else ()),
        f"func.func @kernel({listed(parameters)}) -> ({types}) {{",
        *(_allocation(writer, local) if local.name in used else ()),
        *([f"{table.name} = memref.get_global @table : {table.type}"] if table else ()),
        *writer.lines,
        f"return {values} : {types}" if returned else "return",
        "}\n",
    ]
    if local.shape and writer.chance(0.3):
        local.shape[-1] = DEEP_WORDS // prod(local.shape[:-1]) + 1
    text = "\n".join(lines)
    for array in arrays:
        text = text.replace(array.type, f"memref<{'x'.join([*map(str, array.shape), array.element])}>")
    return text


def _banking(writer, array):
    if not array.shape or not writer.chance(0.6, "banking"):
        return ""
    dimensions = writer.random.sample(range(len(array.shape)), min(len(array.shape), writer.pick(1, 1, 2)))
    factors = [
        writer.pick(1, 2, 2, 3, 4, 5) if len(dimensions) == 1 else writer.pick(2, 3) for _ in dimensions
    ]
    return f"{{banking.factors = {factors}, banking.dimensions = {dimensions}}}"


def _table(writer, array):
    words = [writer.random.randint(0, SMALL) for _ in range(array.shape[0])]
    return f'memref.global "private" constant @table : {array.type} = dense<{words}>'


def _allocation(writer, array):
    """Filled at once, since LLVM leaves new memory undefined."""
    counters = [f"%fill{at}" for at in range(len(array.shape))]
    return [
        f"{array.name} = memref.alloca() {_banking(writer, array)} : {array.type}",
        *(f"affine.for {name} = 0 to {size} {{" for name, size in zip(counters, array.shape, strict=True)),
        f"affine.store %x, {array.name}[{listed(counters)}] : {array.type}",
        *"}" * len(counters),
    ]
