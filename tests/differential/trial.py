"""One case through the compiler, checked at every stage."""

import signal
import traceback
from contextlib import contextmanager
from functools import partial

from tepal.backend import rtl
from tepal.backend.calyx import program
from tepal.backend.lowering import lower
from tepal.backend.summary import summarise
from tepal.frontend.mlir.checks import verify
from tepal.ir.context import make_context
from tepal.ir.functions import clone
from tepal.ir.printing import to_text
from tepal.passes import pipeline
from tepal.sim.data import calyx_data
from tepal.sim.reference import execute
from tepal.sim.simulators import calyx
from tepal.sim.verification import cycle_estimates
from tepal.targets import FAMILIES
from tepal.targets.family import Fabric

from . import icarus, netlist
from .case import MAX_STEPS, RUNS, Fault

EACH_PASS = "each_pass"
MAX_SECONDS = 10  # of processor time, for one stage


@contextmanager
def stage(name):
    """Whatever goes wrong inside is a Fault of the stage `name`."""

    def give_up(*_):
        raise Fault(name, "too slow")

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
    try:
        yield
    except Fault:
        raise
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1].name
        raise Fault(name, f"{type(error).__name__} in {where}", str(error)[:600]) from error
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def check_llvm(case, compiled):
    with stage("llvm"):
        for run, inputs in enumerate(case.inputs):
            case.expect("llvm", run, case.bits(compiled(inputs)))


def _passes(case):
    return [*pipeline.front(), *pipeline.back(case.factor, case.clock, case.device)]


def unchecked(case):
    """The IR after all the passes."""
    with stage("passes"):
        pipeline.run(module := clone(case.module), _passes(case))
    return module


def check_passes(case):
    """Verifies and runs the IR after each pass that changes it. Gives the last, and (pass, text) for each."""
    module, context, texts = clone(case.module), make_context(), []
    before = _outline(module)
    for each in _passes(case):
        with stage(each.name):
            each.apply(context, module)
            if before == (before := _outline(module)):
                continue
            if (text := to_text(module)) in (earlier for _, earlier in texts):
                continue
            verify(module)
            texts.append((each.name, text))
            _check_run(case, module, each.name, 0)
    with stage("passes"):
        for run in range(1, RUNS):
            _check_run(case, module, "passes", run)
    return module, texts


def _check_end(case):
    """As `check_passes`, but it looks between the passes only if the end is wrong."""
    try:
        module = unchecked(case)
        with stage("passes"):
            for run in range(RUNS):
                _check_run(case, module, "passes", run)
    except Fault:
        return check_passes(case)
    return module, [("passes", to_text(module))]


def _check_run(case, module, name, run):
    case.expect(name, run, case.bits(execute(module, case.inputs[run], max_steps=20 * MAX_STEPS).outputs))


def _outline(module):
    """Differs if the module has changed, and is far quicker to get than its text."""
    return [(op, *op.operands, *op.properties.values(), *op.attributes.values()) for op in module.walk()]


def schedule(case, module):
    with stage("lowering"):
        return lower(module, Fabric(FAMILIES[case.device], case.clock))


def _printed(design):
    return rtl.to_verilog(rtl.elaborate(rtl.Task(design), design.interface.name))


def _synthesised(design):
    return netlist.synthesised(_printed(design), design.interface.name, design.fabric.family)


def _stalling(design):
    task = rtl.elaborate(rtl.Task(design, stalls=True), f"{design.interface.name}_stalled")
    return rtl.to_verilog(task) + icarus.stalling(task, design.interface)


def _check_hardware(name, verilog, commands, case, design):
    with stage(name):
        limit = _cycle_limit(case, design)
        seen = icarus.simulate(verilog(design), design.interface, case.words, limit, commands)
    for run, got in enumerate(seen):
        case.expect(name, run, got)


check_verilog = partial(_check_hardware, "verilog", _printed, icarus.ICARUS)


def check_calyx(case, design):
    with stage("calyx"):
        written = program(design)
        circuit = calyx.circuit(written)
        banks = [calyx_data.split(written.memories, words) for words in case.words]
        seen = icarus.simulate(circuit.verilog(), circuit.interface, banks, _cycle_limit(case, design))
    for run, got in enumerate(seen):
        case.expect("calyx", run, got and calyx_data.join(written.memories, got))


def _cycle_limit(case, design):
    return max(cycle_estimates(summarise(design), reference)[1] for reference in case.references)


BACKENDS = {
    "verilog": check_verilog,
    "verilator": partial(_check_hardware, "verilator", _printed, icarus.VERILATOR),
    "stalls": partial(_check_hardware, "stalls", _stalling, icarus.ICARUS),
    "netlist": partial(_check_hardware, "netlist", _synthesised, icarus.ICARUS),
    "calyx": check_calyx,
}


def check(case, checks):
    """Raises the first Fault. Gives the IR's texts, for `mlir-opt` to judge, and any design."""
    module, texts = check_passes(case) if EACH_PASS in checks else _check_end(case)
    backends = [name for name in BACKENDS if name in checks]
    design = schedule(case, module) if backends else None
    for name in backends:
        BACKENDS[name](case, design)
    return texts, design
