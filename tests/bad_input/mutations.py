"""Small changes to a valid file. Each takes a `Random` and the file's contents, and gives new contents."""

import io
import json
import re
import zipfile

import numpy as np
import yaml

TOKEN = re.compile(r"(?<=[\d?])x|[%^@#!]?[A-Za-z_][\w.]*|%\w+|\d+\.\d*|\d+|\s+|.")
NUMBERS = [
    *("0", "1", "2", "3", "7", "-1", "-3", "65", "1025", "65537", "0.5", "1e400", "0x10"),
    *map(str, (2**31, 2**32, 2**63 - 1, 2**63, -(2**63), 2**64, 10**30, "9" * 5000)),
]
MLIR_WORDS = {
    r"(?<![\w%])(?:[su]?i\d+|b?f\d+|index)\b(?!\.)|(?<=x)(?:i\d+|f\d+)": (
        "i0 i1 i7 i32 i64 i128 i1024 i1025 si32 ui8 index f16 bf16 f32 f64 f80 none complex<f32> complex<i8>"
        " vector<4xi32> vector<f32> memref<4xi32> memref<*xf32> tensor<4xi32> !llvm.ptr"
    ),
    r"(?<=[<x])(?:\d+|\?)x": "0x 1x 3x ?x *x 2x2x 4096x [4]x",
    r"\b(?:arith|math)\.\w+": (
        "arith.addi arith.addf arith.divsi arith.remui arith.shli arith.select arith.negf arith.extsi"
        " arith.trunci arith.index_cast arith.bitcast arith.sitofp arith.extf arith.mulsi_extended math.sqrt"
        " math.ipowi math.powf math.fpowi math.absi math.tanh complex.mul index.add"
    ),
    r"\b(?:affine|scf|memref|vector|cf|func)\.\w+": (
        "affine.for affine.parallel affine.load affine.store affine.yield affine.apply affine.min scf.for"
        " scf.if scf.yield scf.reduce memref.load memref.store memref.alloc memref.alloca memref.cast"
        " memref.copy vector.load func.return cf.br linalg.fill"
    ),
    r" (?:[-+*]|mod|floordiv|ceildiv) ": "- + * mod floordiv ceildiv",
}
PYTHON_WORDS = {
    r"\b[iuf]\d+\b": "tepal.i1 tepal.u8 tepal.i64 tepal.i2000 tepal.f16 tepal.f64 int float bool str",
    r" (?:[-+*%&|^<>]|//|<<|>>|==|>=) ": "- + * / // % ** << >> & @ < == and in is",
    r"\b(?:range|min|max|abs|enumerate|len)\b": "range min abs len sum zip reversed print round int divmod",
    r"(?<=[\[(,=] )\w+|(?<=[\[(])\w+": "None True ... 'a' () [] [1,2] 1j 1.5 -1 : ::-1 1:3 {} lambda:0",
}
YAML_WORDS = {r"(?<=: ).+|(?<=- ).+": "~ [] {} [[1]] {a:1} yes .nan 'x' *a &a !!binary !x | ? 1:30 ٣ ²"}
ATTRIBUTES = ("unparallelize.factor", "banking.factors", "banking.dimensions", "fastmath", "value", "map")
VALUES = ('"4"', "2.5", "true", "unit", "[]", "[2, 2]", "[[2]]", "array<i64: 2>", "2 : i8", "i32", *NUMBERS)
ODD_VALUES = [
    *(None, True, "", "x", "1", "0x", "nan", -1, 0, 0.5, 2**31, 2**64, -(10**400), 1e308, float("inf")),
    *([], [[]], [1], [[1, 2], [3]], {}, {"a": 1}, {"data": [1]}),
]
DTYPES = [
    "?",
    "u1",
    "i8",
    "u8",
    ">i4",
    "f2",
    "f8",
    "g",
    "c16",
    "G",
    "O",
    "S3",
    "U9",
    "M8[s]",
    "m8[s]",
    "V4",
    "i4,f4",
]


def truncate(rng, contents):
    return contents[: rng.randrange(len(contents))]


def rearrange(rng, items):
    """Drop, repeat or swap."""
    items = list(items)
    at, other = rng.choices([at for at, item in enumerate(items) if str(item).strip()], k=2)
    match rng.randrange(3):
        case 0:
            del items[at]
        case 1:
            items.insert(at, items[at])
        case 2:
            items[at], items[other] = items[other], items[at]
    return items


def lines(rng, text):
    return "".join(rearrange(rng, text.splitlines(keepends=True)))


def tokens(rng, text):
    return "".join(rearrange(rng, TOKEN.findall(text)))


def substitute(rng, text, pattern, choices):
    """Replace one match, or all that read the same: a change made throughout gets past the type checks."""
    if not (matches := list(re.finditer(pattern, text))):
        return tokens(rng, text)
    chosen, new = rng.choice(matches), rng.choice(choices or [match[0] for match in matches])
    new = f" {new} " if chosen[0].startswith(" ") else new
    if rng.random() < 0.4:
        return re.sub(pattern, lambda match: new if match[0] == chosen[0] else match[0], text)
    return text[: chosen.start()] + new + text[chosen.end() :]


def number(rng, text):
    return substitute(rng, text, r"(?<![\w%.#])\d+(?:\.\d+)?|(?<=\dx)\d+", NUMBERS)


def name(rng, text):
    return substitute(rng, text, r"%\w+" if "%" in text and "func" in text else r"\b[A-Za-z_]\w*", None)


def words(table):
    def word(rng, text):
        pattern = rng.choice(list(table))
        return substitute(rng, text, pattern, table[pattern].split())

    return word


def attribute(rng, text):
    """On a loop, an argument or an op, or in place of one that is there."""
    entry = f"{rng.choice(ATTRIBUTES)} = {rng.choice(VALUES)}"
    spots = {
        r"(?m)(?<=  \})$|(?<=>)(?=, %|\) )|(?= : )": f" {{{entry}}} ",
        r"\b[\w.]+ = [^,}%]+(?=[,}])": entry,
    }
    pattern = rng.choice(list(spots))
    return substitute(rng, text, pattern, [spots[pattern]])


def _reshaped(rng, value):
    """A document with one part, at any depth, replaced, dropped, repeated or wrapped."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.15:
        return rng.choice([*ODD_VALUES, [value], [value, value]])
    if isinstance(value, list):
        at = rng.randrange(len(value))
        return rng.choice([rearrange(rng, value), [*value[:at], _reshaped(rng, value[at]), *value[at + 1 :]]])
    key = rng.choice(list(value))
    rest = {each: x for each, x in value.items() if each != key}
    extra = rng.choice(["arg0", "arg9", "result0", "", key.upper(), f"{key}s"])
    return rng.choice([rest, value | {extra: value[key]}, *[value | {key: _reshaped(rng, value[key])}] * 4])


def json_structure(rng, text):
    return json.dumps(_reshaped(rng, json.loads(text)))


def yaml_structure(rng, text):
    return yaml.safe_dump(_reshaped(rng, yaml.safe_load(text)), default_flow_style=None)


def byte(rng, contents):
    at = rng.randrange(len(contents))
    return contents[:at] + bytes([rng.randrange(256)]) + contents[at + 1 :]


def archive(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as packed:
        for key, contents in members.items():
            packed.writestr(zipfile.ZipInfo(key), contents, compression)
    return file.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def member(change):
    """Change one member of an archive, and keep its checksum right."""

    def changed(rng, contents):
        with zipfile.ZipFile(io.BytesIO(contents)) as packed:
            members = {key: packed.read(key) for key in packed.namelist()}
        key = rng.choice(list(members))
        return archive({**{k: x for k, x in members.items() if k != key}, **change(rng, key, members[key])})

    changed.__name__ = change.__name__
    return changed


@member
def keys(rng, key, contents):
    return rng.choice([{}, {"x.npy": contents}, {key: contents, "arg9.npy": contents}, {key: b"text"}])


@member
def array(rng, key, contents):
    old = np.load(io.BytesIO(contents))
    odd = np.full(old.shape, rng.choice([-1, 0.5, 2**62, 1e300, np.nan, "x", "1", 1j, None]))
    retyped = np.ones(old.shape, rng.choice(DTYPES))
    return {key: npy(rng.choice([old[None], old.ravel()[1:], old.ravel()[:0], odd, odd, retyped, retyped]))}


@member
def header(rng, key, contents):
    end = contents.index(b"\n")
    text = rng.choice([tokens, number])(rng, contents[10:end].decode().rstrip()).encode()
    return {key: contents[:8] + len(text).to_bytes(2, "little") + text + contents[end + 1 :]}


def _on_text(change):
    def changed(rng, contents):
        return change(rng, contents.decode()).encode()

    changed.__name__ = change.__name__
    return changed


def _for_text(*changes):
    return [truncate, byte, *map(_on_text, [lines, tokens, tokens, number, number, name, *changes])]


BY_SUFFIX = {
    ".mlir": _for_text(number, name, attribute, *[words(MLIR_WORDS)] * 4),
    ".py": _for_text(name, *[words(PYTHON_WORDS)] * 4),
    ".yaml": _for_text(words(YAML_WORDS), *[yaml_structure] * 4),
    ".json": _for_text(*[json_structure] * 6),
    ".npz": [truncate, byte, keys, array, array, array, header, header],
}
