"""The source folders, and what gets installed."""

import ast
import tomllib
from importlib.util import resolve_name

import pytest

# Each folder may import itself and those before it.
LAYERS = ["ir", "targets", "hardware", "passes", "frontend", "backend", "sim", "driver"]
ALLOWED = {folder: set(LAYERS[:at]) for at, folder in enumerate(LAYERS)}


def imports(path, package):
    """The full name of all that a file imports, and whether the import was relative."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", node.level > 0) for alias in node.names)


@pytest.mark.parametrize("folder", ALLOWED)
def test_imports_are_relative_and_point_one_way(root, folder):
    wrong = [
        f"{path.relative_to(root)} imports {name}"
        for path in (root / folder).rglob("*.py")
        for name, relative in imports(path, ".".join(["tepal", *path.relative_to(root).parent.parts]))
        if name.startswith("tepal.") and not (relative and name.split(".")[1] in {folder, *ALLOWED[folder]})
    ]
    assert not wrong


def test_every_source_folder_is_packaged(root):
    listed = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for folder in ALLOWED for path in (root / folder).rglob("*.py")}
    assert set(listed) == {"tepal", *(".".join(["tepal", *path.relative_to(root).parts]) for path in folders)}
