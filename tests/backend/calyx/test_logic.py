"""Calyx's fixed-width cells compute what the graph's exact arithmetic does."""

import operator
from random import Random

from tepal.backend.calyx.logic import PRODUCT, Logic, Value
from tepal.backend.calyx.syntax import Component, assign, source_file
from tepal.backend.interface import ScalarPort
from tepal.hardware.graph import Graph, Kind, Span, reachable, wrapped
from tepal.sim.benches.host import Job
from tepal.sim.simulators import calyx
from tepal.sim.simulators import choice as simulators

TABLE = (5, -3, 2**70, 0, 7)
# What to build from two nodes, and what that is for two integers if Python's operators do not say it.
OPERATIONS = [
    *(
        (op, op)
        for op in (operator.add, operator.sub, operator.and_, operator.or_, operator.xor, operator.lt)
    ),
    (lambda a, b: a.times(b), operator.mul),
    (lambda a, b: a.eq(b), operator.eq),
    (lambda a, b: a << b.wrap(3), lambda a, b: a << b % 8),
    (lambda a, b: a >> b.wrap(7), lambda a, b: a >> b % 128),
    (lambda a, b: (a << 5) + (b >> 4), lambda a, b: a * 32 + b // 16),
    (lambda a, b: a.wrap(3, signed=True) + b + (2**64 - 1), lambda a, b: (a + 4) % 8 - 4 + b + 2**64 - 1),
    (lambda a, b: a.append(b, 6), lambda a, b: a * 64 + b % 64),
    (lambda a, b: b[0].mux(a, b), lambda a, b: a if b % 2 else b),
    (lambda a, b: a.wrap(3).lookup(TABLE) + b, lambda a, b: TABLE[min(a % 8, 4)] + b),
]


def test_every_operation_at_mixed_widths_and_signs(tool):
    tool("calyx"), tool("iverilog")
    random, graph, main = Random(0), Graph(), Component()
    logic, values, wanted, ports = Logic(main), {}, {}, []

    def operand():
        span = Span.bits(random.choice([1, 2, 7, 32, 64, 65]), signed=random.random() < 0.5)
        number = random.choice([span.low, span.high, random.randint(span.low, span.high)])
        node, wire = graph.input(f"x{graph.size}", span), main.wire("x", span.width)
        logic.lines.append(assign(f"{wire}.in", logic.bits(Value.of(number, span), span.width)))
        values[node] = Value.of(f"{wire}.out", span)
        return node, number

    for at, (build, meaning) in enumerate(OPERATIONS * 12):
        (a, x), (b, y) = operand(), operand()
        for node in reachable([result := build(a, b)]):
            if node.kind is Kind.CONST:
                values[node] = Value.of(node.parameter, node.span)
            elif node not in values:
                values[node] = logic.node("n", node, *(values[source] for source in node.operands))
        ports.append(ScalarPort(main.port("y", result.width, output=True), str(at), result.width))
        logic.lines.append(assign(ports[-1].name, logic.bits(values[result], result.width)))
        wanted[str(at)] = [wrapped(int(meaning(x, y)), result.width, signed=False)]
    main.wires += logic.take()
    text = main.text("component main", main.group("idle", 1, []))
    program = source_file(
        ['import "primitives/core.futil";', 'import "primitives/binary_operators.futil";', PRODUCT, text]
    )
    circuit = calyx.enclose(calyx.to_verilog({"main.futil": program}, "main.futil"), [], ports)
    assert simulators.simulate(circuit, Job({}, 10, 10), "icarus").outputs == wanted
