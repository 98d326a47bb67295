"""The files and the forms of Verilog that vendors' tools read."""

import json
import re
import subprocess

import numpy as np
import pytest
import yaml

import tepal
from tepal import i16, u8
from tepal.sim import tools


@tepal.kernel
def gather(x: i16[64], order: u8[32], x_tvalid: u8):
    for i in range(32):
        x[i] += x[order[i] & 63] + x_tvalid
    for i in range(32):
        order[i] = x[order[i] & 63] + x[i]


def attributes(design, tmp_path):
    """Of the top module's ports, as Yosys's parser finds them."""
    (tmp_path / "k.v").write_text(design.verilog)
    tools.run([tools.yosys(), "-q", "-p", "read_verilog k.v; proc; write_json k.json"], tmp_path)
    top = json.loads((tmp_path / "k.json").read_text())["modules"]["gather"]
    return {port: top["netnames"][port]["attributes"] for port in top["ports"]}


@pytest.mark.parametrize(
    ("interface", "kind"), [("axi-lite", "aximm"), ("axi-stream", "axis"), ("axi-master", "aximm")]
)
def test_vivado_is_told_each_port_of_each_bus(interface, kind, tool, tmp_path):
    tool(*tools.YOSYS)
    ports = attributes(tepal.compile(gather, device="ultrascale", interface=interface), tmp_path)
    bus_ports = [name.rpartition("_") for name in ports if re.match("[sm]_axis?_", name)]
    bus_ports = [each for each in bus_ports if each[2] not in ("short", "long")]  # flags beside a bus
    assert len(bus_ports) >= 12
    for bus, _, signal in bus_ports:
        label = f"xilinx.com:interface:{kind}:1.0 {bus} {signal.upper()}"
        assert ports[f"{bus}_{signal}"]["X_INTERFACE_INFO"] == label
    buses = ":".join(dict.fromkeys(bus for bus, _, _ in bus_ports))
    assert ports["clk"]["X_INTERFACE_PARAMETER"] == f"ASSOCIATED_BUSIF {buses}, ASSOCIATED_RESET rst"
    assert ports["rst"]["X_INTERFACE_PARAMETER"] == "POLARITY ACTIVE_HIGH"
    assert "X_INTERFACE_INFO" not in ports.get("x_tvalid", {})


def test_the_form_for_quartus_has_a_process_for_each_port_and_is_right(tool, tmp_path, monkeypatch):
    design = tepal.compile(gather)
    (tmp_path / "k.v").write_text(design.verilog)
    command = [tool("iverilog"), "-E", "-DALTERA_RESERVED_QIS", "-o", "quartus.v", "k.v"]
    subprocess.run(command, cwd=tmp_path, check=True)
    seen = (tmp_path / "quartus.v").read_text()
    [ram] = re.findall(r"module gather_ram_64x16 .*?endmodule", seen, re.DOTALL)
    assert '(* ramstyle = "no_rw_check" *)' in ram and "initial" not in ram
    assert [each.count("words[") for each in ram.split("always")[1:]] == [1, 2]

    # Only the ports take that form here: the rest would start as X.
    text = design.verilog.replace("`ifdef ALTERA_RESERVED_QIS", "`ifndef ALTERA_RESERVED_QIS")
    monkeypatch.setitem(design.__dict__, "verilog", text)
    random = np.random.default_rng(1)
    data = {"x": random.integers(-99, 99, 64), "order": random.integers(0, 40, 32), "x_tvalid": 3}
    assert design.simulate(data, simulator="icarus").match


@pytest.mark.parametrize(
    ("device", "suffix", "period"), [("ice40", "sdc", "41.667"), ("ultrascale", "xdc", "4.000")]
)
def test_a_core_names_the_files_beside_it(device, suffix, period, tmp_path):
    tepal.compile(gather, device=device).write(tmp_path, "fusesoc")
    first, text = (tmp_path / "gather.core").read_text().split("\n", 1)
    files = [name for each in yaml.safe_load(text)["filesets"].values() for name in each["files"]]
    assert first == "CAPI=2:" and files == ["gather.v", f"gather.{suffix}"]
    assert "module gather (" in (tmp_path / files[0]).read_text()
    assert f"create_clock -name clk -period {period} [get_ports clk]\n" in (tmp_path / files[1]).read_text()
