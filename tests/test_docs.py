"""Runs every snippet of README.md and docs/*.md.

A page runs from top to bottom, in a temporary folder with a copy of examples/. Each fenced block names its
language, which says what is done with it:

- `sh`: run by `bash -e`. It must succeed.
- Any block right after a `sh` block, with no prose between: what that printed must contain it. White space
  does not count, and `...` stands for anything.
- `python`: run, with the names that the page's earlier blocks made. One with a `@cocotb.test` is run on
  Icarus, against the hardware of examples/gemm.mlir.
- `mlir`: must be a valid kernel. Right before a `sh` block, it must be in a file that the command names.
- `json`, `yaml`: data for the page's latest `mlir` kernel or, before any, settings for examples/gemm.mlir.
- `text`: a picture or a message; not run.

A comment on the line before a block changes that:

- `<!-- test: save as NAME -->` writes the block to a file, for later commands.
- `<!-- test: covered by tests/FILE.py -->` leaves it to that test, which must exist.
- `<!-- test: slow -->` is for what takes minutes. It is run only with TEPAL_SLOW_DOCS=1.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import tepal

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^(?:<!-- test: (.*) -->\n)?( *)```(.*)\n((?s:.*?))^\2```$", re.MULTILINE)


@dataclass(frozen=True)
class Snippet:
    line: int
    mark: str
    language: str
    text: str
    is_attached: bool  # to the block before it


def snippets(page):
    end = 0
    for found in FENCED.finditer(page):
        mark, indent, language, text = found.groups("")
        line, is_attached = page.count("\n", 0, found.start()) + 1, not page[end : found.start()].strip()
        yield Snippet(line, mark, language, re.sub(f"(?m)^{indent}", "", text), is_attached)
        end = found.end()


def contains(text, wanted):
    pattern = ".*".join(map(re.escape, "".join(wanted.split()).split("...")))
    return re.search(pattern, "".join(text.split())) is not None


class Reader:
    """Follows one page, in the current folder."""

    def __init__(self, tool):
        self.tool, self.names, self.kernel, self.printed = tool, {}, None, None

    def follow(self, page):
        previous = None
        for snippet in snippets(page):
            try:
                self.take(snippet, previous if snippet.is_attached else None)
            except Exception as error:
                error.add_note(f"in the {snippet.language} block at line {snippet.line}")
                raise
            previous = snippet

    def take(self, snippet, attached_to):
        printed, self.printed = self.printed, None
        match snippet.mark.split():
            case ["save", "as", name]:
                Path(name).write_text(snippet.text, encoding="utf-8")
                return
            case ["covered", "by", test]:
                assert (ROOT / test).is_file()
                return
            case ["slow"] if not os.environ.get("TEPAL_SLOW_DOCS"):
                return
        assert snippet.mark in ("", "slow")
        before = attached_to.language if attached_to else None
        if before == "sh" and snippet.language != "sh":
            assert printed is None or contains(printed, snippet.text), printed
            return
        if (before, snippet.language) == ("mlir", "sh"):
            files = [Path(word) for word in snippet.text.split() if word.endswith(".mlir")]
            assert any(contains(file.read_text(), attached_to.text) for file in files)
        path = Path(f"snippet{snippet.line}.{snippet.language.replace('python', 'py')}").resolve()
        path.write_text(snippet.text, encoding="utf-8")
        getattr(self, f"run_{snippet.language}")(path)

    def run_sh(self, path):
        search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", path],
            env={**os.environ, "PATH": search},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout
        self.printed = done.stdout

    def run_python(self, path):
        if "@cocotb.test" not in path.read_text(encoding="utf-8"):
            self.names = runpy.run_path(str(path), self.names, "__main__")
            return
        from cocotb_tools.runner import get_results, get_runner

        self.tool("iverilog")
        verilog, *_ = tepal.compile("examples/gemm.mlir").write("bench")
        runner = get_runner("icarus")
        runner.build(sources=[verilog], hdl_toplevel="gemm", timescale=("1ns", "1ps"))
        tests, failures = get_results(runner.test(path.stem, "gemm", test_dir=path.parent))
        assert tests and not failures

    def run_mlir(self, path):
        self.kernel = tepal.load(path)

    def run_json(self, path):
        if self.kernel:
            self.kernel.run(path)
        else:
            tepal.compile("examples/gemm.mlir", config=path)

    run_yaml = run_json

    def run_text(self, path):
        pass


@pytest.fixture
def reader(tool, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return Reader(tool)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_snippet_works(reader, page):
    text = page.read_text(encoding="utf-8")
    assert 2 * len(list(snippets(text))) == len(re.findall("(?m)^ *```", text))
    reader.follow(text)


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nfalse\ntrue\n```",
        "```sh\necho one two\n```\n\n```text\none ... three\n```",
        "```python\nassert 1 > 2\n```",
        "```mlir\nfunc.func @f() {\n```",
        "```mlir\nfunc.func @f() { return }\n```\n```sh\ncat examples/gemm.mlir\n```",
        "```yaml\nfactr: 2\n```",
        "```\nno language\n```",
        "<!-- test: covered by tests/absent.py -->\n```sh\ntrue\n```",
    ],
)
def test_a_wrong_snippet_is_caught(reader, page):
    with pytest.raises(Exception, match="block at line"):
        reader.follow(page)
