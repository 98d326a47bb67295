"""Compiled simulation models, kept between runs. Any number of processes may share the cache."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from ...ir.errors import TepalError
from ..files import replacing

MAX_BYTES = 256 << 20  # several hundred models


def folder() -> Path:
    return Path(os.environ.get("TEPAL_CACHE") or user_cache_path("tepal")) / "models"


def entry(ingredients: Iterable[str]) -> Path:
    """Where the model made from these sources, tools and options is kept."""
    return folder() / hashlib.sha256("\0".join(ingredients).encode()).hexdigest()


def provide(kept: Path, model: Path, build: Callable[[], object]) -> None:
    """Make the file `model` by copying the entry `kept`, or else by calling `build`.

    A run uses its own copy, so eviction cannot harm it. A cache that cannot be written only costs time, as
    does an entry that no longer has the digest that it starts with.
    """
    with suppress(OSError):
        stored = kept.read_bytes()
        if stored == _sealed(kept, data := stored[hashlib.sha256().digest_size :]):
            model.write_bytes(data)
            model.chmod(0o700)
            os.utime(kept)
            return
    model.unlink(missing_ok=True)
    build()
    with suppress(OSError, TepalError):
        with replacing(kept) as scratch:
            scratch.write_bytes(_sealed(kept, model.read_bytes()))
        _evict()


def _sealed(kept: Path, data: bytes) -> bytes:
    return hashlib.sha256(kept.name.encode() + data).digest() + data


def _evict() -> None:
    """Drop the least recently used models that do not fit."""
    models = {path: path.stat() for path in folder().iterdir() if path.is_file()}
    size = 0
    for path in sorted(models, key=lambda path: models[path].st_mtime_ns, reverse=True):
        size += models[path].st_size
        if size > MAX_BYTES:
            path.unlink(missing_ok=True)
