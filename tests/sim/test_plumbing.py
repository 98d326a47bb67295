"""The cache, atomic files and outside programs."""

import os
import sys

import psutil
import pytest

from tepal.ir.errors import TepalError
from tepal.sim import tools
from tepal.sim.files import replacing
from tepal.sim.simulators import cache


def provide(name, folder):
    """Whether the model had to be built."""
    built, model = [], folder / "model"
    cache.provide(cache.entry([name]), model, lambda: built.append(model.write_text(name * 100)))
    assert model.read_text() == name * 100
    return bool(built)


def test_the_cache_drops_the_least_recently_used_model(tmp_path, monkeypatch):
    monkeypatch.setenv("TEPAL_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 300)
    for age, name in enumerate("ab"):
        assert provide(name, tmp_path)
        os.utime(cache.entry([name]), (age, age))
    assert [provide(name, tmp_path) for name in "acab"] == [False, True, False, True]


@pytest.mark.parametrize(
    "damage",
    [lambda x: b"", lambda x: x[:32], lambda x: x[:-1], lambda x: x[:-1] + b"?", lambda x: x + b"?"],
    ids=["emptied", "only a digest", "truncated", "corrupted", "extended"],
)
def test_a_damaged_model_is_built_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("TEPAL_CACHE", str(tmp_path))
    provide("a", tmp_path)
    cache.entry(["a"]).write_bytes(damage(cache.entry(["a"]).read_bytes()))
    assert provide("a", tmp_path) and not provide("a", tmp_path)


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TEPAL_CACHE", str(tmp_path / "file"))
    assert provide("a", tmp_path) and provide("a", tmp_path)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_failed_program_is_reported_with_its_last_words(tmp_path):
    with pytest.raises(TepalError, match="status 3:\nno good"):
        tools.run([sys.executable, "-c", "print('no good'); exit(3)"], tmp_path)


def test_an_interruption_kills_grandchildren(tmp_path):
    started = []

    def interrupt(line):
        started.append(psutil.Process(int(line)))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tools.run(["sh", "-c", "sleep 600 & echo $!; wait"], tmp_path, on_line=interrupt)
    _, left = psutil.wait_procs(started, timeout=1)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
