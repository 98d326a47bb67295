"""Kernels grow a statement at a time. NumPy runs each candidate, and only those that it takes are kept.

Floats stay small multiples of a quarter, so their sums are exact in any order.
"""

import copy
import random
import re
import warnings

import numpy as np

TYPES = {f"{kind}{8 * size}": np.dtype(f"{kind}{size}").type for kind in "iu" for size in (1, 2, 4, 8)}
TYPES |= {"f16": np.float16, "f32": np.float32, "f64": np.float64, "boolean": np.bool_}
PRELUDE = """\
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
"""

# Each capital letter is drawn anew: see `Generator.fill`.
EXPRESSIONS = """
A O A | A O A | A O N | N O A | A O K | (A O A) O A | A[S] O A[S] | A C A | A C N | -A | ~A | abs(A) | A ** 2
np.minimum(A, A) | np.maximum(A, N) | np.sign(A) | np.square(A) | np.logical_xor(A, A) | np.logical_not(A)
np.floor(A) | np.round(A) | np.fmod(A, 3) | np.fmax(A, A) | np.where(A C N, A, A) | np.where(A, N, A)
np.clip(A, N, N) | A.clip(A, None) | A.astype(D) | A.astype(D) | A.view(D) | np.add(A, A, dtype=D) | A[S]
A[S] | A[S] | A[I] | A[G] | A[G] | np.take(A, J, X) | np.take_along_axis(A, A.argmax(Y, keepdims=True), -1)
A.T | A.mT | np.transpose(A, P) | np.swapaxes(A, X, X) | np.moveaxis(A, X, X) | A.reshape(R) | A.reshape(R)
A.ravel() | A.flatten() | A.copy() | np.squeeze(A) | np.expand_dims(A, X) | np.flip(A, Z) | np.diagonal(A, X)
np.broadcast_to(A, H) | sliding_window_view(A, U, axis=X) | sliding_window_view(A, (U, U))
np.split(A, 2, X)[X] | np.pad(A, W) | np.pad(A, W, M) | np.pad(A, W, constant_values=U)
np.pad(A, U, constant_values=(U, 0)) | np.concatenate([A, A], X) | np.concatenate((A, A, A), Z)
np.stack([A, A], X) | np.vstack([A, A]) | np.hstack([A, A]) | np.roll(A, E, Z) | np.roll(A, (E, E), (X, X))
np.roll(A, n, X) | np.tile(A, (U, U)) | np.repeat(A, U, Z) | np.diff(A, axis=X) | np.tril(A, X)
np.triu(A, X) | np.array([A, A]) | np.array([n, A.flatten()[0]]) | A.sum(Z) | A.sum(Z, keepdims=True)
np.sum(A, Z, D) | A.sum(X, where=A C N) | A.prod(X) | A.max(Z) | A.any(Z) | A.min(Z, keepdims=True)
A.max(X, initial=U) | np.all(A, Z) | A.argmax(Y) | np.argmin(A, Y, keepdims=True) | np.cumsum(A, Y)
A.cumprod(X) | np.count_nonzero(A, X) | np.bitwise_xor.reduce(A) | np.maximum.accumulate(A, X) | A @ A
A @ A.T | A.T @ A | A @ K | np.dot(A, A) | np.inner(A, A) | np.outer(A, A) | np.tensordot(A, A, 1)
np.einsum(Q) | np.einsum(Q) | np.trace(A) | np.convolve(A.ravel(), A[S], L) | np.correlate(A[S], A.ravel(), L)
np.subtract.outer(A, A) | np.zeros_like(A) | np.full(H, n) | A if n > 0 else A
"""
CHANGES = """
A[S] = A[S] | A[S] = A[S] O A[S] | A[S] = N | A[S] = A | A[...] = A O A | A[S] V A[S] | A V A | A V N
A[I] = A[I] | A[G] = N | A[G] = A[G] | A[G] V N | A[A C N] = N | A[A C N] V N | np.add.at(A, J, U)
np.multiply(A, A, out=A) | B[1:] = B[:-1] | B[:-1] = B[1:] O N | B[1:] V B[:-1] | B[...] = B[::-1]
B[...] = B.T | B[...] = B @ B | A.fill(N) | for i in range(U): B[i] = B[i - 1] O A[i]
for i in range(U): B = B O A | for i in range(U): B V A[i] | for i in range(U): B[i] = B.sum(0)
if n > 0: B = B O N | if n < 0: B[S] = N
"""
ROUNDED = """
A.mean(Z) | A.var(Z) | np.std(A, X, ddof=1, keepdims=True) | np.exp(A / 64) | np.linalg.norm(A)
(a > 0).mean()
"""


def _choices(text):
    return [each.strip() for each in re.split(r" \| |\n", text.strip())]


class Generator:
    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.sizes = [self.draw.choice([2, 3, 4]), self.draw.choice([1, 2, 3, 4, 6])]
        self.names = {}
        exec(PRELUDE, self.names)
        usual = self.draw.choice(list(TYPES))
        self.types = {name: self.draw.choice([usual, *TYPES][:: self.draw.choice([1, 99])]) for name in "abc"}
        self.inputs = {name: self.data(self.shape(), TYPES[type]) for name, type in self.types.items()}
        self.inputs["n"] = np.int8(self.draw.randint(-2, 1))
        self.variables = copy.deepcopy(self.inputs)
        self.lines = []

    def shape(self):
        return tuple(self.draw.choice(self.sizes) for _ in range(self.draw.choice([1, 1, 2, 2, 2, 3])))

    def data(self, shape, type):
        is_wide = np.dtype(type).kind in "iu" and self.draw.random() < 0.3
        low, high = (
            (np.iinfo(type).min, np.iinfo(type).max) if is_wide else (-4 * (np.dtype(type).kind in "if"), 4)
        )
        numbers = [self.draw.randint(low, 1 if type is np.bool_ else high) for _ in range(np.prod(shape))]
        return np.array(numbers, type).reshape(shape)

    def array(self):
        arrays = [name for name, value in self.variables.items() if isinstance(value, np.ndarray)]
        return self.draw.choice(arrays + arrays[-2:] * 2)

    def subscripts(self, *kinds):
        return ", ".join(self.draw.choice(kinds) for _ in range(self.draw.randint(1, 3)))

    def einsum(self):
        names = [self.array() for _ in range(self.draw.randint(1, 3))]
        groups = ["".join(self.draw.choices("ijk", k=self.variables[name].ndim)) for name in names]
        groups = [re.sub("^.", "...", each) for each in groups] if self.draw.random() < 0.2 else groups
        kept = "".join(self.draw.sample("ijk", self.draw.randint(0, 2)))
        return (
            f"'{','.join(groups)}{self.draw.choice(['', '->' + kept, '->...' + kept])}', {', '.join(names)}"
        )

    def fill(self, template):
        draw, same = self.draw, self.array()
        slices = [":", "1:", ":-1", "::2", "::-1", "1:3", "-1:0:-2", "None", "...", "0", "-1", "n"]
        parts = {
            "A": self.array,
            "B": lambda: same,
            "C": lambda: draw.choice(["<", ">", "==", "!=", ">="]),
            "D": lambda: f"np.{draw.choice(list(TYPES.values())).__name__}",
            "E": lambda: draw.randint(-5, 5),
            "G": lambda: self.fill(self.subscripts("J", "J", ":", "1:", "0", "None", "...", "[True, False]")),
            "H": self.shape,
            "I": lambda: self.subscripts("n", "0", "-1"),
            "J": lambda: draw.choice(
                ["[1, 0]", "[0, 0, -1]", "[[0], [1]]", "np.arange(2)", f"{self.array()} % 2"]
            ),
            "K": lambda: f"np.array({self.data(self.shape(), np.int8).tolist()}, {self.fill('D')})",
            "L": lambda: repr(draw.choice(["full", "same", "valid"])),
            "M": lambda: repr(draw.choice(["edge", "wrap", "reflect", "symmetric"])),
            "N": lambda: draw.choice(["0", "1", "2", "3", "-1", "100", "0.5", "2.0", "True", "n"]),
            "O": lambda: draw.choice([*"++--**&|^%/", "//", ">>", "<<"]),
            "P": lambda: draw.sample(range(rank := draw.randint(1, 3)), rank),
            "Q": self.einsum,
            "R": lambda: draw.choice(["-1", "2, -1", "(-1, 3)", "-1, 1", "2, -1, 2", "1, -1, 3"]),
            "S": lambda: self.subscripts(*slices),
            "U": lambda: draw.randint(1, 3),
            "V": lambda: draw.choice(["+=", "-=", "*=", "^=", ">>="]),
            "W": lambda: draw.choice(["1", "(0, 2)", "(5, 1)", "((1, 0), (0, 2))"]),
            "X": lambda: draw.randint(-2, 1),
            "Y": lambda: draw.choice(["None", "0", "-1", "1"]),
            "Z": lambda: draw.choice(["None", "0", "-1", "1", "(0, -1)"]),
        }
        return re.sub(r"(?<![\w.])[A-Z]\b", lambda found: str(parts[found[0]]()), template)

    def run(self, lines, **changes):
        """The variables after these lines, from the start, since a copy would lose what shares memory."""
        variables = copy.deepcopy(self.inputs | changes)
        with warnings.catch_warnings(action="error"), np.errstate(over="ignore"):
            exec("\n".join(lines), self.names, variables)
        variables.pop("i", None)
        return variables

    def add(self, templates, name=None, is_exact=True):
        """One line, if some filling of one of the templates will do."""
        template = self.draw.choice(_choices(templates))
        for _ in range(12):
            line = f"{name} = " * bool(name) + self.fill(template)
            try:
                variables = self.run([*self.lines, line])
                others = [self.run([*self.lines, line], n=np.int8(n)) for n in (-1, 1) if "if" in line]
            except Exception:
                continue
            if any(_types(each) != _types(variables) for each in others):
                continue
            if all(_is_tame(value, is_exact or key != name) for key, value in variables.items()):
                self.lines.append(line)
                self.variables = variables
                return

    def source(self):
        """The text of a kernel `f`. Only its last result, `rounded`, may depend on the order of a sum."""
        while len(self.lines) < 7:
            self.add(*((CHANGES,) if self.draw.random() < 0.25 else (EXPRESSIONS, f"t{len(self.lines)}")))
        made = [name for name in self.variables if name not in self.inputs]
        read = " ".join(line.partition("=")[2] for line in self.lines)
        results = [name for name in made if name not in read or self.draw.random() < 0.2]
        while "rounded" not in self.variables:
            self.add(ROUNDED, "rounded", is_exact=False)
        parameters = (
            f"{name}: tepal.{type}[{', '.join(map(str, self.inputs[name].shape))}]"
            for name, type in self.types.items()
        )
        body = "".join(
            f"    {line}\n" for line in (*self.lines, f"return {', '.join([*results, 'rounded'])},")
        )
        return f"{PRELUDE}import tepal\n\n@tepal.kernel\ndef f({', '.join(parameters)}, n: tepal.i8):\n{body}"


def _types(variables):
    return {name: (np.shape(value), np.asarray(value).dtype) for name, value in variables.items()}


def _is_tame(value, is_exact):
    if not isinstance(value, np.ndarray | np.generic) or value.size > 216 or value.ndim > 4:
        return False
    if value.dtype.kind != "f":
        return value.size > 0 or value.ndim == 1
    wide = np.asarray(value, float)
    return bool(np.all(np.abs(wide) <= 64) and (not is_exact or np.all(wide * 4 == np.round(wide * 4))))
