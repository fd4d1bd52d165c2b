"""What a review promises, held against generated programs and plain Python's run of them.

The seed picks the program, its data, `invoke` or `ainvoke`, and whether a tool is untrusted.
`AGENTGRAPHS_TEST_REVIEWS` sets how many programs go through each story of `reviewing.py`.
"""

import os
from dataclasses import replace

import pytest

from agentgraphs.core.tool.writes import Write
from agentgraphs.program.approvals import Approvals
from agentgraphs.program.playhead import Playhead
from agentgraphs.program.prefetch.reuse import Reused
from agentgraphs.program.rehearsal import _Rehearsal
from agentgraphs.program.review import Review
from tests.durability.safeguards import returning
from tests.program import reviewing
from tests.program.jobs import Writer
from tests.program.reviewing import approving, approving_calls, changing_data, dry_run, leaving_out

pytestmark = pytest.mark.slow

PROGRAMS = int(os.environ.get("AGENTGRAPHS_TEST_REVIEWS", "6"))


@pytest.mark.parametrize("number", range(PROGRAMS))
@pytest.mark.parametrize("story", reviewing.STORIES)
def test_a_review_keeps_its_promises(story, number):
    seed = 1_001 * reviewing.STORIES.index(story) + number  # Each story has programs of its own.
    assert [*story(seed)] == [], f"Seed {seed}:\n{Writer(seed).program()}"


async def begin_even_in_a_dry_run(self, run, *args, begin=Write.begin):
    return await begin(self, replace(run, given={}), *args)


def take_the_next_change(self, request):
    return self._approved.popleft()[0] if self._approved else None


async def always_complete(*args, run=_Rehearsal.run):
    return await run(*args) | {"complete": True}


# For each safeguard: the story, a seed that needs it, the fault to expect, and how to take it out.
SAFEGUARDS = {
    "hold a dry run's writes": (
        *(dry_run, 0, "dry run"),
        [(Review, "decide", returning(None)), (Write, "begin", begin_even_in_a_dry_run)],
    ),
    "compare with what was approved": (
        *(changing_data, 14, "unapproved"),
        [(Review, "_to_make", lambda *_: []), (Review, "_take", take_the_next_change)],
    ),
    "read again": (changing_data, 14, "unlike Python", [(Playhead, "has_read", False)]),
    "leave out": (leaving_out, 0, "unapproved", [(Review, "_leave_out", lambda *_: None)]),
    "say what is partial": (approving, 17, "incomplete", [(_Rehearsal, "run", always_complete)]),
    "reuse replies": (approving, 3, "paid twice", [(Reused, "get", lambda *_: None)]),
    "read again for each call": (
        *(approving_calls, 14, "unlike Python"),
        [(Approvals, "_is_stale", lambda *_: False)],
    ),
}


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_it_fails_without_each_safeguard(monkeypatch, safeguard):
    story, first, expected, patches = SAFEGUARDS[safeguard]
    for patch in patches:
        monkeypatch.setattr(*patch)
    faults = (fault for seed in range(first, first + 30) for fault in story(seed))
    assert any(fault.startswith(expected) for fault in faults)
