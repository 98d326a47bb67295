"""Many cases, and a count of what they put to the test."""

from collections import Counter
from dataclasses import dataclass, field

from tepal.backend.design import Branch, Repeat, walk
from tepal.backend.summary import summarise

from . import llvm, trial
from .case import Fault
from .shrinker import shrink

# What is counted, and the text that shows it in the IR or in a pipeline's remarks.
SIGNS = {
    "lanes": "tepal.lanes",
    "banks": "memref.subview",
    "bank switches": "scf.index_switch",
    "skewed loops": "%wavefront",
    "unflattened loops": "_rest",
    "buffers": "_slice",
    "line buffers": "_line",
    "carried neighbours": "_left",
    "forwarding": "forwards stores",
    "replay": "replays on",
    "C-slow": "are interleaved",
}


@dataclass
class Campaign:
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)  # of (case, fault)

    def run(self, cases, checks_of):
        """Tries a batch of cases. `checks_of` names the further checks of each: EACH_PASS, and backends."""
        passed = {}
        for case, compiled in zip(cases, llvm.compile_all(cases), strict=True):
            self.counts["kernels"] += 1
            try:
                trial.check_llvm(case, compiled)
                passed[case], design = trial.check(case, checks := checks_of(case))
            except Fault as fault:
                self.faults.append((case, fault))
            else:
                self.counts.update([*checks, *_features(passed[case], design)])
        if fault_of(llvm.check_accepted, [stage for texts in passed.values() for stage in texts]):
            refusals = ((case, fault_of(llvm.check_accepted, texts)) for case, texts in passed.items())
            self.faults += [(case, fault) for case, fault in refusals if fault]


def _features(texts, design):
    pipelines = design.pipelines if design else ()
    notes = [loop.note for loop in summarise(design).loops] if design else ()
    evidence = "".join([*(text for _, text in texts[-1:]), *notes])
    yield from (name for name, sign in SIGNS.items() if sign in evidence)
    if any(len(each.loops) > 1 for each in pipelines):
        yield "flattened nests"
    if design and any(isinstance(control, Branch | Repeat) for control in walk(design.control)):
        yield "sequenced loops and branches"


def fault_of(check, *arguments):
    try:
        check(*arguments)
    except Fault as fault:
        return fault
    return None


def shrunk(case, fault):
    """The smallest case found that has the same fault. Each try goes only as far as the stage at fault."""

    def check(candidate):
        if fault.stage == "llvm":
            trial.check_llvm(candidate, *llvm.compile_all([candidate]))
        elif fault.stage == "lowering":
            trial.schedule(candidate, trial.unchecked(candidate))
        elif fault.stage in trial.BACKENDS:
            trial.BACKENDS[fault.stage](candidate, trial.schedule(candidate, trial.unchecked(candidate)))
        else:
            _, texts = trial.check_passes(candidate)
            if fault.kind == llvm.REFUSED:
                llvm.check_accepted(texts)

    def fails(candidate):
        found = fault_of(check, candidate)
        return found is not None and (found.stage, found.kind) == (fault.stage, fault.kind)

    return shrink(case, fails)
