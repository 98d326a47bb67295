"""Random networks of butterflies and exchanges, with their loops written in the several ways of textbooks."""

from random import Random

from .python_cases import indented, python_case

SETTINGS = ([1, 1, 2, 3, 4], [50, 100, 200])  # factors and clocks

# Each sets `i` to the first element of every butterfly whose elements are `h` apart.
SWEEPS = [
    ["for k in range(0, N, R * h):", "    for j in range(h):", "        i = k + j"],
    ["for k in range(0, N, R * h):", "    t += 1", "    for i in range(k, k + h):", "        pass"],
    ["for j in range(h):", "    t = w[j]", "    for i in range(j, N, R * h):", "        pass"],
    ["k = i32(0)", "while k < N:", "    for j in range(h):", "        i = int(k) + j"],
    ["for k in range(N // R // h):", "    for j in range(h):", "        i = k * R * h + j"],
    ["for n in range(N // R):", "    i = n // h * R * h + n % h"],
    ["for i in range(N):", "    if i // h % R == 0:", "        pass"],
]
# Each sets `h` for every stage.
STAGES = [
    ["for s in range(S):", "    h = int(POWERS[s])"],
    ["for s in range(S):", "    for r in range(min(s + 1, 2)):", "        h = int(POWERS[s - r])"],
    ["u = i32(1)", "while u < N:", "    h = int(u)", "    u *= R"],
    ["u = i32(N)", "while u > 1:", "    u //= R", "    h = int(u)"],
]
BINARY_STAGES = [
    ["for s in range(S):", "    h = 1 << s * B"],
    ["for s in range(S):", "    h = N >> (s + 1) * B"],
]
# Pairs that no stride describes. The last two also meet the pairs of other iterations.
PAIRS = ["N - 1 - i", "int(ORDER[i])", "i * 5 % N"]


def nested(head, body):
    depth = len(head[-1]) - len(head[-1].lstrip())
    return [*head, *(" " * depth + line for line in body)]


def butterfly(draw, places):
    """Statements that read and write each of the elements."""
    olds, elements = [f"v{at}" for at in range(len(places))], ", ".join(places)
    lines = [f"{', '.join(olds)} = {elements}"]
    if draw.random() < 0.3:
        return [*lines, "if v0 > v1:", f"    {elements} = {', '.join(olds[1:] + olds[:1])}"]
    news = (f"{old} {draw.choice('+-^')} {draw.choice(olds)} * {draw.choice('13t')} + v0" for old in olds)
    return [*lines, f"{elements} = {', '.join(news)}"]


def generate(seed):
    draw = Random(seed)
    radix, stages = draw.choice([(2, 4), (2, 5), (2, 6), (4, 2), (4, 3), (3, 3)])
    size, rows = radix**stages, draw.choice([1, 1, 2, 3])
    constants = [
        f"R, S, N, B = {radix}, {stages}, {size}, {radix // 2}",
        f"POWERS = np.array({[radix**at for at in range(stages)]}, np.int8)",
        f"ORDER = np.array({draw.sample(range(size), size)}, np.int8)",
    ]
    shape, element = draw.choice([(f"{rows}, N", "a[row, {}]"), (f"N, {rows}", "a[{}, row]")])
    lines = nested(
        draw.choice(SWEEPS), butterfly(draw, [element.format(f"i + {n} * h") for n in range(radix)])
    )
    lines += ["    k += i32(R * h)"] * lines[1].startswith("while")
    lines = nested(draw.choice(STAGES + BINARY_STAGES * 3 * (radix != 3)), lines)
    if draw.random() < 0.4:
        exchange = butterfly(draw, [element.format("i"), element.format(draw.choice(PAIRS))])
        first = draw.choice([["for i in range(N // 2):"], ["for i in range(N):"]]) + indented(exchange)
        lines = first + lines if draw.random() < 0.7 else first
    body = ["t = i16(5)", f"for row in range({rows}):", *indented(lines), "return t"]
    function = [f"def kernel(a: i16[{shape}], w: i16[N]) -> i16:", *indented(body)]
    return python_case(function, *map(draw.choice, SETTINGS), seed, constants)
