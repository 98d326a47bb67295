"""The random kernels have teeth: each of these slips in the compiler makes one give a wrong answer."""

from dataclasses import replace

import pytest

from tepal.backend.lowering import hazards, pipelining
from tepal.passes.analysis import independence as lanes
from tepal.passes.parallelise import banking

from . import icarus, trial
from .campaign import fault_of, shrunk
from .generator import generate

SEEDS = range(150)


def in_passes(case):
    trial.check(case, [])


def in_hardware(wanted):
    """A check of the Verilog, which spares itself the designs with no `wanted` pipeline."""

    def check(case):
        design = trial.schedule(case, trial.unchecked(case))
        if any(map(wanted, design.pipelines)):
            trial.check_verilog(case, design)

    return check


def late_orders(pose):
    """The scheduler takes each access to an earlier iteration's word for one iteration further off."""
    return lambda graph, orders, *rest: pose(
        graph, [replace(order, distance=order.distance + bool(order.distance)) for order in orders], *rest
    )


def missing_bank(possible):
    """A switch over three banks or more forgets the last."""
    return lambda *arguments: cases[:-1] if len(cases := possible(*arguments)) > 2 else cases


def short_sight(overwrites):
    """Forwarding overlooks the store of the iteration before the last."""
    return lambda store, back, address: overwrites(store, back, address) & int(back != 2)


def no_conflicts(_):
    """Any loop may have lanes."""
    return lambda _, certain: ()


def keeps_order(pipeline):
    return pipeline.loops and any(order.distance for order in pipeline.schedule.problem.orders)


def forwards(pipeline):
    return any("forwards" in remark for remark in pipeline.remarks)


def first_caught(check):
    faults = ((case, fault_of(check, case)) for case in map(generate, SEEDS))
    caught = next(((case, fault) for case, fault in faults if fault and fault.kind == "mismatch"), None)
    assert caught, "no kernel showed the fault"
    return caught


@pytest.mark.parametrize(
    ("module", "name", "spoil", "check", "stage"),
    [
        pytest.param(pipelining, "pose", late_orders, in_hardware(keeps_order), "verilog", id="scheduler"),
        pytest.param(banking, "possible", missing_bank, in_passes, "memory-banking", id="banking"),
        pytest.param(hazards, "_overwrites", short_sight, in_hardware(forwards), "verilog", id="forwarding"),
        pytest.param(lanes, "conflicts_in", no_conflicts, in_passes, "unroll-lanes", id="lanes"),
    ],
)
def test_a_planted_fault_is_caught_at_its_stage(module, name, spoil, check, stage, tool, monkeypatch):
    for program in icarus.TOOLS:
        tool(program)
    with monkeypatch.context() as patch:
        patch.setattr(module, name, spoil(getattr(module, name)))
        case, fault = first_caught(check)
    assert fault.stage == stage
    assert fault_of(check, case) is None


def test_a_failing_case_shrinks_to_a_few_ops_that_fail_alike(monkeypatch):
    monkeypatch.setattr(banking, "possible", missing_bank(banking.possible))
    case, fault = first_caught(in_passes)
    small = shrunk(case, fault)
    assert fault_of(in_passes, small).stage == fault.stage
    assert len(list(small.module.walk())) <= 15 < len(list(case.module.walk()))
