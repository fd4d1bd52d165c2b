"""Every reader of code fences agrees on where a block starts and ends."""

import re

import pytest

from agentgraphs.core.prompt.fences import BLOCK, CLOSED_BLOCK, unfenced


def code_in(pattern, text):
    return [block["code"] for block in re.finditer(pattern, text, re.MULTILINE)]


@pytest.mark.parametrize("pattern", [BLOCK, CLOSED_BLOCK])
@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("So:\n```c++\na\n```\nand\n~~~\nb\n~~~", ["a\n", "b\n"]),
        ("````md\n```\na\n```\n````", ["```\na\n```\n"]),
        ("Write ```a``` or\n```b```\n", []),
    ],
)
def test_a_block_ends_at_a_fence_like_its_first(pattern, text, code):
    assert code_in(pattern, text) == code


def test_a_block_that_is_never_closed_counts_only_if_asked_for():
    assert code_in(BLOCK, "```\na\nb") == ["a\nb"]
    assert code_in(CLOSED_BLOCK, "```\na\nb") == []


def test_only_fences_around_a_whole_text_are_removed():
    assert unfenced("\n```csv\na,b\n```\n") == "\n\na,b\n"
    assert unfenced("See:\n```\na\n```") == "See:\n```\na\n```"
