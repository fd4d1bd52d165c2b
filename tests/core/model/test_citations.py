import json

import pytest

from agentgraphs.core.model.citations import KEPT_CHARACTERS, with_citations
from agentgraphs.core.text import as_text

SOURCES = ["docs/fees.md:7", "docs/fees.md:30", "a/b (1) [old].pdf#page=2", "https://w.test/Ö_(x)"]
PASSAGES = [{"title": "T", "source": source, "text": "Text"} for source in SOURCES]
STATE = {"results": {"E1": {"value": [PASSAGES]}}}


@pytest.mark.parametrize(
    ("written", "cited"),
    [
        ("[source: docs/fees.md:7]", [0]),
        ("(Source: fees.md:7)", [0]),
        ("[source: `fees.md`]", []),  # Either of two.
        ("[source: fees.md, line 30]", [1]),
        ("[sources: fees.md:30; other.md:1, docs\\fees.md:7]", [1, 0]),
        ("[fees.md:7]", [0]),
        ("(fees.md:7)", [0]),
        ("[source: fees.md:7](https://invented.test)", [0]),
        ("[source: b (1) [old].pdf]", [2]),
        ("(source: b (1) [old].pdf, p. 2)", [2]),
        ("(source: https://w.test/%C3%96_(x))", [3]),
        ("[source: fees.md:8]", []),
        ("[source: ees.md:7]", []),
        ("[invented.pdf#page=3]", []),
        ("[source: ]", []),
    ],
)
def test_a_citation_is_kept_repaired_or_removed(written, cited):
    update = with_citations({"answer": f"It is 12 {written}."}, STATE)
    assert update["answer"] == f"It is 12{''.join(f' [source: {SOURCES[n]}]' for n in cited)}."
    assert update["citations"] == [PASSAGES[n] for n in cited]


@pytest.mark.parametrize(
    "text",
    [
        "Take x[1] and [2, 3] (at 10:30).",
        "See [the guide](https://a.test/guide.html#fees) or (example.com:8080).",
        "Source: a spring in the hills",
        "```\nraise Error('[main.py:3]')\n```",
    ],
)
def test_other_brackets_stay(text):
    update = with_citations({"answer": text}, STATE)
    assert (update["answer"], update["citations"]) == (text, [])


def test_a_line_of_sources_is_checked():
    answer = "A\nSources: fees.md:7, x.md:1\n**Source:** https://invented.test"
    assert with_citations({"answer": answer}, STATE)["answer"] == "A\n[source: docs/fees.md:7]\n"


def test_a_structured_answer_is_checked_too():
    output = {"claims": ["A [source: fees.md:7]", "B [source: x.md:1]"], "fee": 12}
    update = with_citations({"answer": as_text(output), "output": output}, STATE)
    assert update["output"] == {"claims": ["A [source: docs/fees.md:7]", "B"], "fee": 12}
    assert (update["answer"], update["citations"]) == (as_text(update["output"]), PASSAGES[:1])


def turn(before, answer, *found):
    state = {"results": {"E1": {"value": list(found)}}} | before
    return with_citations({"answer": answer}, state)


def passage(source, text="Text"):
    return {"title": "T", "source": source, "text": text}


def test_a_long_thread_keeps_a_bounded_amount_and_searches_do_not_push_out_what_was_cited():
    update = turn({}, "A [source: first.md]", passage("first.md", "long " * 50_000))
    for number in range(30):
        update = turn(update, "B", *(passage(f"{number}-{n}.md", "x" * 1000) for n in range(20)))
        assert len(json.dumps(update["_thread_passages"])) < 2 * KEPT_CHARACTERS
    update = turn(update, "C [source: first.md] [source: 0-0.md] [source: 29-0.md]")
    assert update["answer"] == "C [source: first.md] [source: 29-0.md]"


def test_what_this_turn_retrieved_comes_before_an_earlier_turns():
    before = turn({}, "A", passage("old/fees.md"), passage("terms.md", "30 days"))
    now = [passage("new/fees.md"), passage("terms.md", "60 days")]
    assert turn(before, "B [source: fees.md] [source: terms.md]", *now)["citations"] == now
