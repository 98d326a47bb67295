"""What C means: against gcc where it can tell, and else against values worked out by hand."""

import ctypes
import subprocess

import numpy as np
import pytest

import tepal
from tepal.ir.errors import TepalError

HEADERS = "".join(
    f"#include <{name}.h>\n" for name in ("ctype", "math", "stdint", "stdio", "stdlib", "string")
)
MIX = "static unsigned long sum;\nstatic void mix(long x) { sum = sum * 1000003 + x; }\n"

PROGRAMS = {
    "initialisers": """
        struct inner { short a[2]; union { int i; char c; }; };
        struct outer { int x; struct inner in[2]; char name[6]; const char *text; };
        static struct outer all[3] = {{1, 2, 3, 4, {{5}, .c = 6}, "ab", "hello"},
                                      [2].in[1].a[1] = 7, 8, "xyz"};
        static int ranges[8] = {[1 ... 4] = 9, [3] = 2, 1}, *middle = &ranges[3];
        long run(void) {
          int local[2][3] = {1, 2, 3, {4}}, one = {1};
          for (int i = 0; i < 3; i++) mix(all[i].in[1].a[1] + all[i].in[1].i + all[i].name[1] + local[1][i]);
          for (int i = -3; i < 5; i++) mix(middle[i] + all[0].text[i & 3] + one);
          return sum;
        }""",
    "omitted clauses, also in macros": """
        #define UNTIL(test) for (; !(test);)
        #define FOREVER(step) for (;; step)
        long run(void) {
          int i = 0;
          UNTIL(i > 3) mix(i++);
          FOREVER(i++) if (i > 6) break; else mix(i);
          for (i = 2;;) { mix("for (;"[i]); if (++i > 4) break; }
          return sum;
        }""",
    "Duff's device": """
        long run(void) {
          short from[11] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5}, *p = from;
          for (int count = 9; count < 12; count++, p = from) {
            int n = (count + 3) / 4;
            switch (count % 4) {
              case 0: do { mix(*p++);
              case 3: mix(*p++);
              case 2: mix(*p++);
              case 1: mix(*p++); } while (--n > 0);
            }
          }
          return sum;
        }""",
    "a value that is set on a way back": """
        long run(void) {
          int x;
          goto test;
          set: x = 4; goto use;
          test: if (!sum) goto set;
          use: return x;
        }""",
    "a list of pointers": """
        struct node { int value; struct node *next; };
        static struct node pool[5];
        static void push(struct node **head, struct node *node) { node->next = *head; *head = node; }
        long run(void) {
          struct node *head = NULL, extra = {99, NULL};
          for (int i = 0; i < 5; i++) { pool[i].value = i * i; push(&head, &pool[i * 2 % 5]); }
          push(&head, &extra);
          for (struct node *at = head; at; at = at->next) mix(at->value + (at == &extra ? 7 : at - pool));
          return sum;
        }""",
    "objects as other types": """
        struct point { double x, y, z; };
        struct header { uint8_t kind; uint16_t length; uint32_t flags : 5, id : 20; };
        long run(void) {
          struct point points[2] = {{1, 2, 3}, {4, 5, 6}};
          for (int i = 0; i < 6; i++) mix(((double *)points)[i] * 3);
          uint8_t bytes[16] = {1, 0, 0x34, 0x12, 0xff, 0x5a, 0xc3, 0x01};
          struct header h, *view = (struct header *)bytes;
          memcpy(&h, bytes, sizeof h);
          view[1].id = h.id + 1;
          mix(h.length + h.flags + view->id + bytes[13]);
          float f = 1.5f;
          *(uint32_t *)&f ^= 1u << 31;
          mix(f * 2 + ((struct point *)((char *)&points[1].z - 16))->y);
          return sum;
        }""",
    "structs by value": """
        typedef struct { int v[3]; char tag; } vector;
        static vector add(vector a, vector b) { for (int i = 0; i < 3; i++) a.v[i] += b.v[i]; return a; }
        long run(void) {
          vector a = {{1, 2, 3}, 'a'}, b = add(a, add(a, (vector){{10, 20}}));
          mix(a.v[1] + b.v[0] + add(b, b).v[2] + (b.v[1] > 5 ? a : b).tag);
          return sum;
        }""",
    "the library": """
        long run(void) {
          char text[16], copy[8];
          strcat(strcpy(text, "Tepal "), "c11");
          strncpy(copy, text + 6, 8);
          for (size_t i = 0; i < strlen(text); i++) mix(toupper(text[i]) + isdigit(text[i]) + copy[i & 7]);
          mix((strcmp(text, "Tepal") > 0) + (memcmp(text, "Tez", 3) < 0) + (strchr(text, 'l') - text));
          int e, small;
          double whole, fraction = modf(-2.75, &whole) + frexp(1e-310, &e);
          mix(fraction * 1e9 + whole + e + ldexp(3, 40) + lround(-2.5) + lrint(2.5) + fmin(1, NAN));
          mix(__builtin_clz(77) + __builtin_bswap32(0x1234) + __builtin_mul_overflow(70000, 70000, &small));
          mix(small);
          printf("", e++, stderr);
          return sum + e + isnan(sqrt(-1.0));
        }""",
    "gcc's extensions, and old C": """
        #define MAX(a, b) ({ __typeof__(a) x = (a), y = (b); x > y ? x : y; })
        #define NAME(x) _Generic((x), int: 1, double: 2.0, default: 3L)
        int old(a, b) short a; char *b; { return a + *b; }
        static int next(void) { static int count; return ++count; }
        static int pair(int a, int b) { return a * 10 + b; }
        static int total(int n, int m, int a[n][m]) { return a[n - 1][m - 1]; }
        long run(void) {
          const int n = 2;
          int grid[n][n + 1];
          grid[1][2] = 5;
          mix(MAX(3, next()) + (0 ?: 4) + NAME(1.0) + old(70000, "a"));
          mix(pair(next(), next()) + total(n, 3, grid));
          mix((unsigned __int128)sum * sum * sum >> 70);
          return sum;
        }""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_what_gcc_gives(name, load, tool, tmp_path):
    kernel = load(HEADERS + MIX + PROGRAMS[name], top="run")
    flags = ["-w", "-fwrapv", "-fsigned-char", "-fno-strict-aliasing", "-shared", "-fPIC"]
    subprocess.run([tool("gcc"), *flags, kernel.file, "-o", tmp_path / "kernel.so", "-lm"], check=True)
    native = ctypes.CDLL(str(tmp_path / "kernel.so")).run
    native.restype = ctypes.c_long
    kernel.module.verify()
    assert kernel.run().outputs["result0"] == native()


def test_exact_widths_wrap_and_are_not_promoted(load):
    kernel = load("""
        typedef unsigned _BitInt(5) u5;
        _BitInt(70) f(u5 a[2], _BitInt(3) s) {
          a[0] = (a[0] + a[1]) / (u5)2; a[1] += s;
          return (_BitInt(70))s << 66;
        }
    """)
    outputs = kernel.run({"a": [30, 2], "s": -3}).outputs
    assert outputs["arg0"].tolist() == [0, 31] and outputs["result0"] == -3 << 66


def test_a_struct_is_an_argument_for_each_member(load):
    kernel = load("""
        typedef struct { float w; unsigned char rgb[3]; } pixel;
        struct range { int low, high; } f(pixel p[2], struct range r, int *count) {
          p[1] = p[0]; ++*count;
          return (struct range){r.high, r.low};
        }""")
    given = {"p_w": [1, 2], "p_rgb": [[1, 2, 200], [4, 5, 6]], "r_low": 3, "r_high": 4, "count": [6]}
    outputs = kernel.run(given).outputs
    assert outputs["arg1"].tolist() == [[1, 2, 200]] * 2 and outputs["arg4"] == 7
    assert (outputs["result0"], outputs["result1"], kernel.sizes()) == (4, 3, {"arg4": (1,)})


def test_main_is_a_kernel_that_exit_returns_from(load):
    kernel = load("""#include <stdlib.h>
        static void check(int i) { if (i == 5) exit(i + 1); }
        int main(int argc, char **argv) { for (int i = argc; i < 9; i++) check(i); return 0; }""")
    assert kernel.run().outputs == {"result0": 6}


def test_a_setting_makes_a_global_an_argument(load):
    kernel = load("extern int gain; int y[2]; void f(int x) { y[1] = gain * x; }", globals=("gain", "y"))
    assert kernel.run({"x": 3, "gain": [5], "y": [1, 1]}).outputs["arg2"].tolist() == [1, 15]


def test_a_file_as_windows_saves_it_is_read(tmp_path, load):
    path = load("int f(void) { return 0; }").file
    with open(path, "wb") as file:
        file.write(
            b"\xef\xbb\xbf/* caf\xe9 */\r\n#define N \\\r\n 4\r\nint f(void) {\r\n  return N;\r\n}\r\n"
        )
    assert tepal.run(path).outputs["result0"] == 4


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("return 1 / (n - 40);", "division by zero"),
        ("return 1 << n;", "count of this shift"),
        ("return a[n];", r"a\[40\] is out of bounds"),
        ("int grid[8][8] = {0}; return grid[0][n];", r"grid\[0, 40\] is out of bounds"),
        ("int x, *p = &x; return p[n];", "outside 'x'"),
        ("return (signed char)(n * 10.0);", "out of the range"),
        ("int x; if (n < 0) x = 1; return x;", "'x' is read, but was never set"),
        ("int *p = n ? 0 : a; return *p;", "pointer is null"),
        ("int b[2]; return a < b;", "different objects"),
        ("memcpy(a + 1, a, 8); return 0;", "overlap"),
        ("assert(n < 3); return 0;", "n < 3"),
    ],
)
def test_what_is_undefined_stops_the_reference_at_its_line(load, statement, message):
    kernel = load(f"#include <assert.h>\n#include <string.h>\nint f(int a[4], int n) {{\n{statement}\n}}")
    with pytest.raises(TepalError, match=f"kernel.c:4:.*{message}"):
        kernel.run({"a": np.zeros(4, int), "n": 40})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int f(int n) {\n return n ? f(n - 1) : 0; }", "recursive"),
        ("#include <stdlib.h>\nint f(int n) { int *p = malloc(n); return *p; }", "no heap"),
        (
            "static int g(void) { return 1; }\nint f(void) { int (*p)(void) = g; return p(); }",
            "function pointers",
        ),
        ('int f(int x) {\n __asm__("" : "=r"(x)); return x; }', "assembly code"),
        ("int g(int);\nint f(int n) { return g(n); }", "g has no body"),
        ("int f(int n) {\n int a[n]; a[0] = 1; return a[0]; }", "only known at run time"),
        ("int f(int *a) {\n return (long)a & 3; }", "no numbers for addresses"),
        ("int f(double x) {\n long double y = x; return y; }", "long double; use double"),
        ("\nint f(int **rows) { return **rows; }", "holds an address"),
        ("int f(void) {\n return 1 +; }", "expected expression"),
        ('\n#include "missing.h"', "give its folder with -I"),
        ("int f(void) { return 0; }\nint g(void) { return 1; }", "any of f, g"),
        ("\nchar big[1 << 30]; int f(int i) { return big[i]; }", "limit for one memory"),
        ("int f(int x) {\n" + "while (x) " * 70 + "x--; return x; }", "nested more than 64"),
    ],
)
def test_what_has_no_hardware_is_refused_at_its_line(load, source, message):
    with pytest.raises(TepalError, match=f"kernel.c:2:.*{message}"):
        load(source)
