"""A design as the cells that Yosys makes of it, so that a simulation checks what synthesis inferred."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from tepal.sim import tools
from tepal.targets import ICE40, XILINX


def synthesised(verilog, top, family):
    """With the models of its cells. Whatever synthesis leaves open starts as zero, as in a bitstream.

    Yosys has models of the iCE40's cells and, but for block RAM, the 7-series'. Other families get those.
    """
    family, flags = (ICE40, "") if family is ICE40 else (XILINX, "-nobram -flatten")
    steps = [
        "read_verilog -sv design.v",
        f"{family.script.command} {flags} -top {top} -run :check",
        "setattr -mod -unset keep_hierarchy",
        "flatten",
        "setundef -zero -params -undriven",
        "splitnets",
        "opt_clean -purge",
        "write_verilog -noattr cells.v",
        f"write_file models.v +/{family.name}/cells_sim.v",
    ]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "design.v").write_text(verilog)
        tools.run([tools.yosys(), "-q", "-p", "; ".join(steps)], folder)
        cells, models = ((folder / file).read_text() for file in ("cells.v", "models.v"))
    if family is ICE40:
        models = re.sub(
            r"(?m)^\treg +\[\d+:0\] [\w, ]+;", lambda reg: re.sub("[,;]", r" = 0\g<0>", reg[0]), models
        )
    return f"`define NO_ICE40_DEFAULT_ASSIGNMENTS\n{models}\n{cells}"
