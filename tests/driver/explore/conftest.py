from contextlib import nullcontext

import pytest

from tepal.driver.explore import jobs, workers

SCALE = """\
func.func @scale(%a: memref<24xi16>, %b: memref<8xi16>, %k: i16) {
  affine.for %i = 0 to 24 {
    %x = affine.load %a[%i] : memref<24xi16>
    %y = arith.muli %x, %k : i16
    affine.store %y, %a[%i] : memref<24xi16>
  }
  affine.for %j = 0 to 8 {
    affine.store %k, %b[%j] : memref<8xi16>
  }
  return
}
"""


@pytest.fixture
def scale(tmp_path):
    """Two nests; each lane of the first takes one DSP block."""
    path = tmp_path / "scale.mlir"
    path.write_text(SCALE)
    return path


@pytest.fixture
def in_process(monkeypatch):
    """Tasks run in the test's own process, where it can patch them. Gives the list of those that ran."""
    ran = []

    def run(waiting):
        for job in waiting:
            ran.append(job)
            yield job, jobs.perform(job)

    monkeypatch.setattr(workers, "local", lambda *_: nullcontext(run))
    return ran
