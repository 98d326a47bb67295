"""Seeded C kernels that do nothing undefined, but for signed overflow.

No expression has an effect, so the order of operands does not matter. Divisors, shift counts, subscripts and
floats on their way to integers are all forced into range.
"""

import random
import re

INTEGERS = (
    "_Bool",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
)
FLOATS = ("float", "double")
CONSTANTS = (
    "0",
    "1",
    "2",
    "3",
    "7",
    "-1",
    "-5",
    "127",
    "200",
    "255u",
    "65535",
    "'z'",
    "0x7fffffff",
    "0x80000000",
    "GREEN",
)
WIDE_CONSTANTS = ("4294967297L", "-9000000000000000000L", "0xfedcba9876543210UL", "sizeof(struct record)")
FLOAT_CONSTANTS = ("0.5f", "-1.25", "3.0f", "0.1", "1e6f", "-0.0")
PARAMETERS = "int a[8], unsigned char b[16], float f[4], long out[16], int n, double x"
HELPER_PARAMETERS = "int *a, unsigned char *b, float *f, long *out, int *p, struct pair given, int n"

PRELUDE = """#include <math.h>
#include <stdlib.h>
#include <string.h>
enum colour {{ RED, GREEN = 5, BLUE }};
struct pair {{ {0} first; {1} second; }};
struct record {{ {2} head; int row[4]; struct pair pairs[2]; unsigned low : {3}; int high : {4}; }};
union word {{ unsigned whole; unsigned char bytes[4]; short halves[2];
             struct {{ unsigned p : 5; int q : 11; }}; }};
static long whole(double v) {{ return v > -1e15 && v < 1e15 ? (long)v : 1; }}
static const {5} table[8] = {{{6}, [6] = 9}};
static int state[4] = {{1, 2}};
static struct record kept = {{3, {{4, 5}}, 6, 7, .high = -1}};
static int *cursor = state;
"""

# A function declares those that it uses, and ends by adding each to the outputs.
EACH = "for (int i = 0; i < 4; i++) out[1 + i] = out[1 + i] * 31 + {};"
VARIABLES = {
    "s0": ("INTEGER s0 = a[0];", "s0"),
    "s1": ("INTEGER s1 = b[1];", "s1"),
    "s2": ("static INTEGER s2 = 1;", "s2"),
    "fuel": ("int fuel = 3;", "fuel"),
    "y": ("FLOAT y = f[0];", "whole(y)"),
    "w": ("union word w = {a[2]};", "w.whole"),
    "state": ("", EACH.format("state[i]")),
    "kept": ("", EACH.format("kept.row[i] + kept.high + kept.head")),
    "grid": ("int grid[2][4] = {{1, 2, 3}, 4};", EACH.format("(grid[0][i] ^ grid[1][i])")),
    "r": (
        "struct record r = {n, {a[3]}, .low = 1};",
        EACH.format("r.row[i] + r.low + r.pairs[i & 1].second"),
    ),
    "records": ("struct record records[2] = {0};", EACH.format("records[i & 1].row[i] + records[1].high")),
    "rp": ("struct record *rp = &r;", "rp->head"),
}


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0
        self.helpers = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def index(self, size):
        if self.chance(0.4):
            return str(self.random.randrange(size))
        value = self.pick(*self.counters) if self.counters and self.chance(0.7) else self.integer(1)
        return f"({value}) & {size - 1}"

    def record(self):
        return self.pick("r", "kept", f"records[{self.index(2)}]", "(*rp)")

    def pair(self):
        return f"{self.record()}.pairs[{self.index(2)}]"

    def row(self):
        """A pointer to four ints."""
        rows = [
            "state",
            f"{self.record()}.row",
            f"grid[{self.index(2)}]",
            f"&grid[0][{self.index(4)}]",
            "p",
            "cursor",
        ]
        return self.pick(*rows, f"a + ({self.index(4)})")

    def place(self):
        """An integer lvalue."""
        return self.pick(
            *[lambda: self.pick(*self.scalars)] * 5,
            lambda: f"a[{self.index(8)}]",
            lambda: f"b[{self.index(16)}]",
            lambda: f"({self.row()})[{self.index(4)}]",
            lambda: f"((unsigned char *)({self.row()}))[{self.index(16)}]",
            lambda: f"((short *)grid)[{self.index(16)}]",
            lambda: f"{self.record()}.{self.pick('head', 'low', 'high')}",
            lambda: f"{self.pair()}.{self.pick('first', 'second')}",
            lambda: (
                f"w.{self.pick('whole', 'p', 'q', f'bytes[{self.index(4)}]', f'halves[{self.index(2)}]')}"
            ),
        )()

    def integer(self, depth=3):
        if depth == 0 or self.chance(0.15):
            leaves = [
                *self.scalars,
                *self.counters,
                *self.random.sample(CONSTANTS, 4),
                self.pick(*WIDE_CONSTANTS),
            ]
            return f"({self.pick(*leaves)})" if depth == 0 or self.chance(0.5) else self.place()

        def some():
            return self.integer(depth - 1)

        return self.pick(
            *[lambda: f"({some()} {self.pick(*'+-*&|^')} {some()})"] * 4,
            *[self.place] * 2,
            lambda: (
                f"({some()} {self.pick('/', '%')} {self.pick('7', '-4', '16u', f'(({some()} & 63) + 1)')})"
            ),
            lambda: f"({some()} {self.pick('<<', '>>')} ({some()} & 31))",
            lambda: f"({self.pick(*'-~!+')} {some()})",
            lambda: f"(({self.pick(*INTEGERS)}){some()})",
            lambda: self.condition(depth - 1),
            lambda: f"({self.condition(depth - 1)} ? {some()} : {some()})",
            lambda: f"whole({self.real(depth - 1)})",
            lambda: f"table[{self.index(8)}]",
            lambda: f"{self.pick('abs((short)', '__builtin_popcount(')}{some()})",
        )()

    def real(self, depth):
        if depth == 0:
            return f"({self.pick(*FLOAT_CONSTANTS, 'y', 'y', f'f[{self.index(4)}]')})"

        def some():
            return self.real(depth - 1)

        return self.pick(
            lambda: f"({some()} {self.pick(*'+-*/')} {some()})",
            lambda: f"({some()} {self.pick(*'+-*')} {self.integer(depth - 1)})",
            lambda: f"(({self.pick(*FLOATS)}){self.pick(some, lambda: self.integer(depth - 1))()})",
            lambda: f"{self.pick('fabs', 'floorf', 'sqrt', 'round', '-')}({some()})",
        )()

    def condition(self, depth=2):
        relation = self.pick("<", "<=", "==", "!=", ">", ">=")
        if depth and self.chance(0.3):
            return f"({self.condition(depth - 1)} {self.pick('&&', '||')} {self.condition(depth - 1)})"
        if self.chance(0.05):
            return f"(p {self.pick('==', '!=')} {self.pick('a', 'a + 1', 'state', 'grid[1]', '0')})"
        operand = self.real if self.chance(0.15) else self.integer
        return f"({operand(depth)} {relation} {operand(depth)})"

    def assignment(self):
        operator = self.pick("=", "=", "+=", "-=", "*=", "&=", "|=", "^=")
        return self.pick(
            *[lambda: f"{self.place()} {operator} {self.integer()};"] * 6,
            lambda: f"{self.place()} {self.pick('<<=', '>>=')} {self.integer(1)} & 15;",
            lambda: f"{self.place()} {self.pick('/=', '%=')} ({self.integer(1)} & 7) + 1;",
            lambda: self.pick("{}++;", "--{};", "out[15] += {}--;", "out[14] ^= ++{};").format(self.place()),
            lambda: f"{self.pick('y', f'f[{self.index(4)}]')} {self.pick('=', '+=', '*=')} {self.real(2)};",
            lambda: f"p = {self.condition(1)} ? {self.row()} : {self.row()};",
            lambda: f"cursor = {self.pick('state', 'kept.row')};",
            lambda: f"rp = &{self.record()};",
            lambda: f"{self.record()} = {self.record()};",
            lambda: f"{self.pair()} = (struct pair){{{self.integer(1)}, .second = {self.integer(1)}}};",
            self.library,
            self.call,
        )()

    def library(self):
        count = self.pick("16", "6", f"{self.integer(1)} & 15", f"({self.integer(1)} & 3) * sizeof(int)")
        return self.pick(
            lambda: f"memset({self.pick('b', self.row())}, {self.integer(1)}, {count});",
            lambda: f"memset(&{self.record()}, 0, sizeof(struct record));",
            lambda: self.pick("memcpy(b, {}, {});", "memcpy({}, b, {});").format(self.row(), count),
            lambda: f"memmove({self.row()}, {self.row()}, {count});",
            lambda: f"memcpy(&w, b + ({self.index(8)}), 4);",
        )()

    def call(self):
        if not self.helpers:
            return f"{self.place()}++;"
        arguments = f"a, b, f, out, {self.row()}, {self.pair()}, {self.integer(1)}"
        call = f"struct pair got = {self.pick(*self.helpers)}({arguments});"
        return f"{{ {call} {self.place()} += got.first ^ got.second; }}"

    def block(self, depth, jumps):
        return (
            "{\n" + "\n".join(self.statement(depth, jumps) for _ in range(self.random.randint(1, 3))) + "\n}"
        )

    def statement(self, depth, jumps):
        if jumps and self.chance(0.15):
            return f"if {self.condition(1)} {self.pick(*jumps)};"
        if depth == 0 or self.chance(0.45):
            return self.assignment()
        return self.pick(self.branch, self.branch, self.loop, self.loop, self.switch, self.goto)(
            depth - 1, jumps
        )

    def branch(self, depth, jumps):
        otherwise = f" else {self.block(depth, jumps)}" if self.chance(0.5) else ""
        return f"if {self.condition()} {self.block(depth, jumps)}{otherwise}"

    def loop(self, depth, jumps):
        i, count = self.fresh("i"), self.pick("3", "4", "8", f"({self.integer(1)} & 3)")
        kind, walker = self.pick("int", "int", "unsigned", "short", "unsigned char", "long"), self.fresh("q")
        row = self.row()
        self.counters.append(i)
        body = self.block(depth, [*jumps, "break", "continue"])
        self.counters.pop()
        return self.pick(
            f"for ({kind} {i} = 0; {i} < {count}; {i}++) {body}",
            f"for ({kind} {i} = 1; {i} <= {count}; {i} += 2) {body}",
            f"for (int {i} = {count}; {i} >= 0; --{i}) {body}",
            f"{{ {kind} {i} = {count}; while ({i}--) {body} out[13] += {i}; }}",
            f"{{ {kind} {i} = 0; do {body} while (++{i} < {count}); out[12] += {i}; }}",
            f"{{ {kind} {i} = 0; for (;;) {{ if ({i}++ > {count}) break; {body} }} }}",
            f"{{ int {i} = 0, *{walker} = {row}; for (int *end = {walker} + 4;"
            f" {walker} != end; {walker}++, {i}++) {{ *{walker} ^= {i}; {body} }} }}",
        )

    def switch(self, depth, jumps):
        labels = self.random.sample(
            ["case 0:", "case 1: case 5:", "case 2 ... 3:", "case -1:", "default:"], 3
        )
        arms = (
            f"{x} {self.statement(depth, [*jumps, 'break'])} {'break;' * self.chance(0.6)}" for x in labels
        )
        return f"switch ({self.integer(2)} % 6) {{\n" + "\n".join(arms) + "\n}"

    def goto(self, depth, jumps):
        """`fuel` ends the jumps back."""
        label, test = self.fresh("label"), self.condition(1)
        form = self.pick(
            "{left} {label}: ;",
            "{label}: {block} if ({test} && fuel-- > 0) goto {label};",
            "if {test} goto {label}; while (fuel-- > 0) {{ {plain} {label}: {block} }}",
            "if {test} goto {label}; if {other} {{ {plain} {label}: {block} }}",
        )
        left, block = (self.block(depth, each) for each in ([*jumps, f"goto {label}"], jumps))
        parts = {"plain": self.assignment(), "other": self.condition(1), "left": left, "block": block}
        return form.format(label=label, test=test, **parts)

    def function(self, head, start, result, size):
        self.scalars, self.counters = ["n", "s0", "s1", "s2"], []
        jumps = [f"return {result}"] * self.chance(0.4)
        body = [start, *(self.statement(size, jumps) for _ in range(self.random.randint(2, size + 1)))]
        before, after = [], []
        for name, (declaration, check) in reversed(VARIABLES.items()):
            if re.search(rf"\b{name}\b", " ".join([*before, *body, result])):
                before.insert(
                    0,
                    declaration.replace("INTEGER", self.pick(*INTEGERS)).replace("FLOAT", self.pick(*FLOATS)),
                )
                after.append(f"out[0] = out[0] * 31 + {check};" if "out" not in check else check)
        return "\n".join([f"{head} {{", *before, *body, *after, f"return {result};", "}\n"])

    def source(self):
        kinds = [self.pick(*INTEGERS[1:]) for _ in range(4)]
        widths, words = self.random.choices(range(1, 20), k=2), ", ".join(self.random.sample(CONSTANTS, 4))
        text = PRELUDE.format(*kinds[:3], *widths, kinds[3], words)
        for _ in range(self.pick(0, 0, 0, 1)):
            name = self.fresh("helper")
            head = f"static struct pair {name}({HELPER_PARAMETERS})"
            text += self.function(head, "r.pairs[1] = given;", "r.pairs[n & 1]", 1)
            self.helpers.append(name)
        return text + self.function(
            f"int kernel({PARAMETERS})", "int *p = a; f[1] += x;", "n + s0", self.pick(1, 2, 2)
        )


def generate(seed):
    return Generator(seed).source()
