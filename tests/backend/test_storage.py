"""Arrays in the kind of RAM that `tepal.storage` asks for."""

import json
from collections import Counter

import pytest

import tepal
from tepal.backend.interface import Ram
from tepal.backend.rtl import elaborate, to_verilog
from tepal.backend.rtl.netlist import Filling
from tepal.backend.rtl.parts import RamModule
from tepal.backend.rtl.rtlil import to_rtlil
from tepal.hardware.area.memories import mapped
from tepal.hardware.storage import RamKind
from tepal.ir.errors import TepalError
from tepal.sim import tools
from tepal.targets import FAMILIES

REVERSE = """
memref.global "private" constant @t : memref<4xi16> = dense<[3, 50, 700, 9000]>
func.func @reverse(%a: memref<WORDSxi16> ASKED) {
  %local = memref.alloc() ASKED : memref<WORDSxi16>
  %t = memref.get_global @t : memref<4xi16> ASKED
  affine.for %i = 0 to WORDS {
    %x = affine.load %a[%i] : memref<WORDSxi16>
    %at = arith.index_cast %x : i16 to index
    %y = affine.load %t[%i mod 4] : memref<4xi16>
    memref.store %y, %local[%at] : memref<WORDSxi16>
  }
  affine.for %i = 0 to WORDS {
    %x = affine.load %local[WORDS - 1 - %i] : memref<WORDSxi16>
    affine.store %x, %a[%i] : memref<WORDSxi16>
  }
  return
}"""

SCATTER = """
func.func @scatter(%a: memref<64xi16> {tepal.storage = "lutram"}, %at: memref<64xindex>, %x: i16) {
  %one = arith.constant 1 : index
  affine.for %i = 0 to 64 {
    %j = affine.load %at[%i] : memref<64xindex>
    %k = arith.xori %j, %one : index
    %l = arith.addi %k, %one : index
    memref.store %x, %a[%k] : memref<64xi16>
    memref.store %x, %a[%l] : memref<64xi16>
  }
  return
}"""


def reverse(words, storage):
    asked = f"{{tepal.storage = {storage}}}" if storage else ""
    return tepal.compile(REVERSE.replace("WORDS", str(words)).replace("ASKED", asked))


def test_arguments_allocations_and_tables_take_the_kind_asked_for():
    assert reverse(8, None).estimate.area["ecp5"].bram == 0
    assert reverse(8, '"blockram"').estimate.area["ecp5"].bram == 3
    assert reverse(1024, None).estimate.area["ecp5"].bram == 2
    design = reverse(1024, '"lutram"')
    assert design.estimate.area["ecp5"].bram == 0 and '(* ram_style = "distributed" *)' in design.verilog


def test_an_unknown_kind_is_refused():
    with pytest.raises(TepalError, match="there is no storage 'uram'"):
        reverse(8, '"uram"')


def test_lut_ram_takes_one_write_a_cycle():
    banked = SCATTER.replace('"lutram"', '"lutram", banking.factors = 1')
    with pytest.raises(TepalError, match=r"(?s):4:3: .*'a' cannot be lutram: this code writes 2 words"):
        tepal.compile(banked)


@pytest.mark.parametrize(("device", "form"), [("ecp5", "rtlil"), ("xilinx", "verilog")])
def test_yosys_builds_the_kind_asked_for(tool, tmp_path, device, form):
    family, table = FAMILIES[device], tuple(n * 37 % 251 for n in range(2048))
    rams = {
        "small": Ram(8, 8, (0,), (1,), kind=RamKind.BLOCK),
        "large": Ram(1024, 8, (0, 1), (1,), kind=RamKind.LUT),
        "small_table": Ram(8, 8, (0,), (), table[:8], RamKind.BLOCK),
        "large_table": Ram(2048, 8, (0,), (), table, RamKind.LUT),
    }
    tops = [elaborate(RamModule(ram, family.rams, Filling.PRESET), name) for name, ram in rams.items()]
    text = to_verilog(*tops) if form == "verilog" else "".join(to_rtlil(t).split("\n", 1)[1] for t in tops)
    (tmp_path / "rams").write_text(text)
    start = {"ecp5": "coarse", "xilinx": "prepare"}[device]
    script = f"read_{form} rams; {family.script.command} -run {start}:map_ffram; write_json rams.json"
    tools.run([tool(*tools.YOSYS), "-q", "-p", script], tmp_path)
    modules = json.loads((tmp_path / "rams.json").read_text())["modules"]
    for name, ram in rams.items():
        cells = Counter(cell["type"] for cell in modules[name]["cells"].values())
        blocks = sum(cells[kind] * share for kind, share in family.script.bram.items())
        assert blocks == sum(each.blocks for each in mapped(ram, family.rams)) == (ram.kind is RamKind.BLOCK)
