"""The user's own `main`, with the kernel in simulated hardware."""

import json

import pytest

import tepal
from tepal.driver.cosimulation import cosimulate
from tepal.ir.errors import TepalError

FILTER = """
#include "gain.h"
typedef struct { short level : 12; unsigned char odd : 1; } sample;
int offset;
static sample filter(const short *x, int n, long *total) {
  static int last;
  for (int i = 0; i < n; i++) { *total += GAIN * x[i] - last + offset; last = x[i]; }
  return (sample){last, last & 1};
}
"""
BENCH = """
#include <stdio.h>
#include <stdlib.h>
#include "filter.c"
int main(int argc, char **argv) {
  short x[9] = {1, -2, 3, -4, 5, -6, 7, -8, -9};
  long total = 0;
  for (int n = 3; n <= 9; n += 3, offset++) {
    sample last = filter(x, n, &total);
    printf("%ld %d %d\\n", total, last.level, last.odd);
  }
  return total == atoi(argv[1]) ? 0 : 3;
}
"""


@pytest.fixture(autouse=True)
def _compiler(tool):
    tool("cc")


@pytest.fixture
def bench(tmp_path):
    def run(kernel, main):
        (tmp_path / "kernel.c").write_text(kernel)
        (path := tmp_path / "main.c").write_text(main)
        return cosimulate(tepal.load(tmp_path / "kernel.c", bench=[path]), [path])

    return run


def test_statics_globals_and_lengths_that_grow(cli, tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers" / "gain.h").write_text("#define GAIN (SCALE + 1)\n")
    (tmp_path / "filter.c").write_text(FILTER)
    (tmp_path / "test.c").write_text(BENCH)
    done = cli(
        "sim", "filter.c", "-I", "headers", "-DSCALE=1", "--json", "--bench", "test.c", "--", "999", status=3
    )
    assert done.stderr == "5 3 1\n-1 -6 0\n1 -9 1\n"
    facts = json.loads(done.stdout)
    assert (facts["calls"], facts["status"], facts["match"]) == (3, 3, False)


def test_the_bench_gets_what_the_hardware_computes(bench):
    kernel = """void f(int a[2]) {
        #ifdef __SYNTHESIS__
          a[1] = a[0] + 1;
        #endif
        }"""
    result = bench(kernel, "void f(int *); int main(void) { int a[2] = {6}; f(a); return a[1]; }")
    assert result.status == 7 and result.cycles == [result.design.estimate.cycles.total]


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("return 0;", "never called f"),
        ("int a[4] = {1}; f(a, a + 1);", "writes 'b', which overlaps 'a'"),
        ("int a[2] = {0}, b[2]; f(a, b);", "kernel.c:3.*assertion failed"),
        ("return x;", "failed with status"),
    ],
)
def test_a_bench_that_cannot_be_served_is_an_error(bench, main, message):
    kernel = "#include <assert.h>\nvoid f(int a[2], int b[2]) {\n assert(a[0]); b[0] = a[0] + a[1]; }"
    with pytest.raises(TepalError, match=message):
        bench(kernel, f"void f(int *, int *); int main(void) {{ {main} }}")


def test_without_a_bench_the_native_function_is_a_standard(tmp_path, tool, monkeypatch):
    monkeypatch.setenv("CC", tool("gcc"))
    (path := tmp_path / "kernel.c").write_text("""int f(int a[2]) {
        #ifdef __clang__
          a[0] = 1;
        #endif
          return a[1];
        }""")
    result = tepal.compile(path).simulate({"a": [5, 6]})
    assert "is 1 (0x1) in the reference, but 5 (0x5) in the native program" in result.mismatch
