"""Input past a limit is refused at its place, under the caps on memory and time."""

import io

import numpy as np
import pytest

from .mutations import archive

STORE = "affine.store %x, %a[0] : memref<8xi32>"
BYTES = "func.func @f(%a: memref<?xi8>) { return }"
LONG = "past its limit of 200,000,000 iterations"


def kernel(line):
    return f"func.func @f(%a: memref<8xi32>, %x: i32) {{\n{line}\nreturn\n}}\n"


def parallel(count, upper, body=STORE, name="i"):
    variables, lowers, uppers = (
        ", ".join(x.format(n) for n in range(count)) for x in (f"%{name}{{}}", "0", upper)
    )
    return f"affine.parallel ({variables}) = ({lowers}) to ({uppers}) {{ {body} }}"


NEST = "".join(f"affine.for %i{n} = 0 to 10000 {{" for n in range(3)) + STORE + "}}}"
SCF_NEST = (
    "%0 = arith.constant 0 : index %1 = arith.constant 1 : index %n = arith.constant 100000 : index "
    f"scf.for %i = %0 to %n step %1 {{ scf.parallel (%j) = (%0) to (%n) step (%1) {{ {STORE} }} }}"
)
LANES = parallel(1, "1024", parallel(1, "1024", name="j") + " {unparallelize.factor = 1024}")

MLIR = {
    "short loops in a long nest": ("run", NEST, 2, LONG),
    "the same in simulation": ("sim", NEST, 2, LONG),
    "the same in scf": ("run", SCF_NEST, 2, LONG),
    "many arrays": (
        "run",
        " ".join(f"%m{n} = memref.alloc() : memref<16777216xi8>" for n in range(99)),
        1,
        "together",
    ),
    "a constant of a wide type": ("run", "%y = arith.constant 1 : i99999999999", 2, "1 to 1024 bits"),
    "a long number": ("run", f"%y = arith.constant {'9' * 5000} : i32", 2, "more than 2,048 digits"),
    "a long vector": ("run", "%y = vector.broadcast %x : i32 to vector<1000000000xi32>", 2, "4,096 elements"),
    "many loop variables": ("run", parallel(1200, "1"), 2, "nested more than 64"),
    "a factor": ("sim", parallel(1, "8") + " {unparallelize.factor = 1000000000}", 2, "the limit is 1024"),
    "a product of factors": ("sim", LANES + " {unparallelize.factor = 1024}", 2, "the limit is 1024"),
}


@pytest.mark.parametrize(("command", "text", "line", "cause"), MLIR.values(), ids=MLIR)
def test_mlir(refusal, command, text, line, cause):
    message = refusal(command, {"k.mlir": kernel(text)})
    assert message.startswith(f"k.mlir:{line}:") and cause in message


def test_the_limit_on_iterations_is_exact_and_spares_a_branch_not_taken(cli):
    nest = "affine.for %i = 0 to 3 { affine.for %j = 0 to 9 step 2 { } }"
    text = kernel(f"{nest}\n%no = arith.constant false\nscf.if %no {{ {NEST} }}")
    assert "15 steps" in cli("run", "-", "--max-steps", 18, stdin=text).stdout
    assert "make its bounds smaller" in cli("run", "-", "--max-steps", 17, stdin=text, status=1).stderr


@pytest.mark.parametrize("constant", ["9 ** 9 ** 9", "1 << 10 ** 11", "([0] * 10 ** 10)[x]"])
def test_a_python_constant(refusal, constant):
    text = f"import tepal\n@tepal.kernel\ndef f(x: tepal.i32):\n    return x + ({constant})\n"
    message = refusal("run", {"k.py": text})
    assert message.startswith("k.py:4:") and "a constant that is too large" in message


def npy(dtype, shape, size=0):
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + bytes(size)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("i1", (10**12,)), ("<U0", (10**11,)), ("<U1", (10**11, 0)), ("<U99999999", (99,))]
)
def test_an_archive_that_declares_a_huge_array(refusal, dtype, shape):
    files = {"k.mlir": BYTES, "in.npz": archive({"a.npy": npy(dtype, shape)})}
    assert "in.npz: 'a' is larger than the limit" in refusal("run", files, "--data", "in.npz")


def test_an_archive_is_read_no_further_than_its_first_wrong_array(refusal):
    files = {"k.mlir": BYTES, "in.npz": archive({"b.npy": npy("i1", (1,), 1), "a.npy": b"damaged"})}
    assert "no argument 'b'" in refusal("run", files, "--data", "in.npz")


@pytest.mark.parametrize("innermost", ["[1]", "[]"])
def test_data_that_aliases_make_huge(refusal, innermost):
    text = f"&a0 {innermost}"
    for n in range(12):
        text = f"&a{n + 1} [{text}{f', *a{n}' * 8}]"
    files = {"k.mlir": BYTES.replace("?x", "?x" * 13), "in.yaml": f"a: {text}"}
    assert "in.yaml:1:1: error: a (arg0) has more words" in refusal("run", files, "--data", "in.yaml")


BANK = '"bank": {"of": "arg0", "shape": [16000000, 16000000, 0], "factors": [1, 1, 1], "index": 0}'
JSON = {
    "a long string": (f'["{"1" * 20_000_000}"]', "not a number"),
    "a long hexadecimal number": (f'["0x{"1" * 30_000}"]', "not a number"),
    "huge banks": (f'{{"data": [1], "format": {{"numeric_type": "bitnum", "width": 8}}, {BANK}}}', "Calyx"),
}


@pytest.mark.parametrize("name", JSON)
def test_json_data(refusal, name):
    value, cause = JSON[name]
    message = refusal("run", {"k.mlir": BYTES, "in.json": f'{{"a": {value}}}'}, "--data", "in.json")
    assert message.startswith("in.json:1:2:") and cause in message


ALIASES = f"&c [&b [{'1, ' * 30}]{', *b' * 999}], " + ", ".join(f"a{n}: *c" for n in range(999))
SETTINGS = {
    "aliases": (f"explore: {{banks: {{a: {ALIASES}}}}}", "more than 100,000 values"),
    "many dimensions": (f"banks: {{a: [{'999999999999, ' * 99}]}}", "at most 32 dimensions"),
    "a size": ("sizes: {a: 99999999999}", "more words than the limit"),
}


@pytest.mark.parametrize(("text", "cause"), SETTINGS.values(), ids=SETTINGS)
def test_settings(refusal, text, cause):
    message = refusal("run", {"k.mlir": BYTES, "s.yaml": text}, "--config", "s.yaml")
    assert message.startswith("s.yaml:1:") and cause in message
