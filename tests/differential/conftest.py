import pytest

from . import icarus, llvm
from .campaign import Campaign


@pytest.fixture
def counts_of(tool):
    """Tries cases, none of which may fail, and gives what they put to the test."""
    for name in (*llvm.TOOLS, *icarus.TOOLS):
        tool(name)

    def run(cases, checks_of):
        campaign = Campaign()
        campaign.run(cases, checks_of)
        assert not campaign.faults, "\n".join(f"{fault}\n{case}" for case, fault in campaign.faults)
        return campaign.counts

    return run
