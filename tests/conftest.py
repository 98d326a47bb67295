"""Fixtures that all the tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tepal.sim import tools

settings.register_profile("tepal", derandomize=True, deadline=None, database=None)
settings.load_profile("tepal")


@pytest.fixture(scope="session")
def root():
    """The checkout."""
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def gemm(root):
    return root / "examples" / "gemm.mlir"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither use nor fill the user's cache of compiled models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEPAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tool():
    """`tool("yosys", ...)` is the first program found. With none the test skips, or in CI fails."""

    def find(*names):
        if program := tools.find(*names):
            return program
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")

    return find


@pytest.fixture
def cli(tmp_path):
    """`cli("sim", path, status=0)` runs the command in the test's own folder and checks how it ends."""

    def run(*arguments, status=0, stdin="", env=None):
        done = subprocess.run(
            [sys.executable, "-m", "tepal", *map(str, arguments)],
            input=stdin,
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
