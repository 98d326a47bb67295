import pytest

import tepal
from tepal.driver.settings import Settings


@pytest.fixture
def load(tmp_path):
    """`load(text, factor=2)` is the kernel of a file `kernel.c` with that text."""

    def read(text, **settings):
        (path := tmp_path / "kernel.c").write_text(text)
        return tepal.load(path, Settings(**settings))

    return read
