"""Installed away from the checkout, with no simulator on PATH, tepal verifies its example."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

SHIPPED = (
    "backend",
    "driver",
    "frontend",
    "hardware",
    "ir",
    "passes",
    "sim",
    "targets",
    "tepal",
    "pyproject.toml",
    "README.md",
)


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def wheel(source):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        call("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_tepal_verifies_the_example(root, gemm, tool, tmp_path, package):
    tool("git")
    source, home = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(
        root, source, ignore=lambda at, names: set(names) - set(SHIPPED) if Path(at) == root else []
    )
    venv.create(home)
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        home / "bin" / "python",
        "install",
        "--no-deps",
        package(source),
    )
    # The dependencies are borrowed. A folder named in a .pth file is not searched for more such files,
    # so this does not bring in the checkout.
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    in_checkout = "import tepal; tepal.compile"  # there, the folder `tepal/` hides the installed package
    call(home / "bin" / "python", "-c", in_checkout, cwd=source)
    shutil.rmtree(source)
    assert (packages / "tepal" / "sim" / "simulators" / "cxxrtl_model.cpp").exists()
    assert not {"sim", "ir", "passes", "tests"} & {path.name for path in packages.iterdir()}

    shutil.copy(gemm, tmp_path)
    bare = {**os.environ, "PATH": str(home / "bin"), "PYTHONPATH": ""}
    done = call(home / "bin" / "tepal", "sim", "gemm.mlir", "--factor", 8, "--json", cwd=tmp_path, env=bare)
    facts = json.loads(done.stdout)
    assert (facts["match"], facts["simulator"]) == (True, "amaranth")
    assert "Amaranth's own simulator" in done.stderr
