import pytest

from .trial import trial


@pytest.mark.parametrize("seed", range(20))
def test_a_random_kernel_agrees_with_gcc(seed, tmp_path, tool):
    tool("gcc")
    trial(seed, tmp_path, passes=seed == 4)
