"""Like loops that are melded, whether or not that pays, still give what CPython gives."""

from random import Random

import tepal
from tepal.passes.loops.melding import MeldLoops


def sweeps(random):
    """Some loops with one formula, each on its own choice of arrays, offsets and operands."""
    shape = random.choice(["{} * {} + {}", "({} ^ {}) - {}", "max({}, {}) * {}"])
    lines = ["import tepal", "from tepal import i16", "@tepal.kernel"]
    lines += ["def f(a: i16[5, 12], b: i16[5, 12], c: i16[5, 12], x: i16):", "    for t in range(2):"]

    def word():
        column = random.choice(["j", "j - 1", "j + 1", "11 - j", "j + t", "j // 2"])
        return f"{random.choice('abc')}[i - {random.randint(0, 1)}, {column}]"

    for _ in range(random.randint(2, 3)):
        value = shape.format(word(), word(), random.choice(["x", "i16(3)"]))
        lines += ["        for i in range(1, 5):", "            for j in range(1, 11):"]
        lines.append(f"                {word()} = {value}")
    return "\n".join(lines) + "\n"


def test_melded_loops_keep_their_results(tmp_path, monkeypatch):
    monkeypatch.setattr(MeldLoops, "_pays", lambda *_: True)
    melded = 0
    for seed in range(6):
        (path := tmp_path / f"sweeps{seed}.py").write_text(sweeps(Random(seed)))
        design = tepal.compile(path, factor=1 + seed % 2)
        assert not design.simulate().mismatch, path.read_text()  # which also runs CPython
        melded += "shares the pipeline" in str(design.report)
    assert melded >= 3
