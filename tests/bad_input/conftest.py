import pytest

from . import capped


@pytest.fixture
def refusal(tmp_path):
    """`refusal("run", files, *options)` is the message for these files, the first being the kernel."""

    def refused(command, files, *options):
        for name, contents in files.items():
            (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        outcome = capped.run(tmp_path, command, next(iter(files)), *options)
        assert outcome.message and not outcome.crash, outcome
        return outcome.message

    return refused
