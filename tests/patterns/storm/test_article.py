"""Reading what STORM's writers write."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agentgraphs.patterns.storm.article import Article, grounded, until_loop, whole_sentences
from agentgraphs.patterns.storm.outline import read_outline, write_outline
from agentgraphs.patterns.storm.prompts import read_question, read_topics

SOURCES = [{"title": name, "source": f"https://{name}.test/", "text": name} for name in "ab"]


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("So [7][2].", "So [2]."),
        ("So [0] [7].", "So."),
        ("So [1234].", "So."),
        ("So [1, 7, 2] and [1-9].", "So [1][2] and [1][2]."),
        ("So [^2] and [Source 1][1].", "So [2] and [1]."),
        ("So [it says](https://made.up/a_(b)).", "So it says."),
        ("So [1](https://made.up).", "So [1]."),
        ("So [it says](https://b.test/).", "So it says[2]."),
        ("So (www.made.up) and https://a.test/.", "So and [1]."),
        ("![A chart](//made.up/?secret) <img src=x>", "A chart &lt;img src=x>"),
        ("Take `items[7]` in [sic] 1931.", "Take `items[7]` in [sic] 1931."),
        ("So [1].\n\n**References:**\n[1] Made up, 1999.", "So [1]."),
        ("```py\n# Last\nxs[7]\n```\nSo [7].", "```py\n# Last\nxs[7]\n```\nSo."),
        ("Two risks [1]:\n> [2]: //made.up", "Two risks [1]:\n> [2] : //made.up"),
        ("So [1].\n[1]: https://made.up", "So [1]."),
        ("## History\nSo.\n# Later\nThen.\n## Empty", "So.\n\n### Later\n\nThen."),
        ("It opened. [1] It has no full stop", "It opened. [1] It has no full stop"),
        ("详见https://example.org/a。大坝高四十米[1]。", "详见。大坝高四十米[1]。"),
        ("详见https://a.test/。见www.made.up的图[2]。", "详见[1]。见的图[2]。"),
        ("大坝高四十米[1]。\n\n## 参考文献\n1. 张三 1999", "大坝高四十米[1]。"),
        ("Niin [1].\n\n## Lähteet\n[1] Keksitty.\n[2] Toinen.", "Niin [1]."),
    ],
)
def test_a_section_keeps_only_what_resolves(written, kept):
    assert grounded("History", written, SOURCES)["text"] == kept


def test_a_cut_off_section_is_kept_only_if_it_had_begun_to_loop():
    assert whole_sentences("It opened. [1] Then it") == "It opened. [1]"
    assert whole_sentences("大坝高四十米[1]。它建于") == "大坝高四十米[1]。"
    assert until_loop("It opened. It is tall. Then it") == ""
    assert until_loop("It opened. Yes. Yes. Yes. Y") == "It opened. Yes. Yes. Yes."


PIECES = ["[", "]", "(", ")", "[1]", "[7]", "7", "`", "\\", "!", "<", ">", ":", " ", "\n", "a", "."]


@given(st.lists(st.sampled_from([*PIECES, "https://x.test", "[2]", "## "]), max_size=14))
def test_no_text_yields_a_link_a_tag_or_a_dangling_citation(pieces):
    article = Article("Dam", remove_repeats=True)
    article.add(grounded("History", "".join(pieces), SOURCES))
    text, references = article.finish()
    blocks = MarkdownIt().parse(text.partition("## References")[0])
    tokens = [token for block in blocks for token in [block, *(block.children or ())]]
    assert {token.type for token in tokens}.isdisjoint({"link_open", "image", "html_inline"})
    assert "x.test" not in text
    assert all(reference["number"] <= 2 for reference in references)
    assert all("[7]" not in token.content for token in tokens if token.type == "text")


@pytest.mark.parametrize(
    "written",
    [
        "# The Dam\n## Introduction\n### Aims\n## History\n### Flood\n## Use\n## See also",
        "Here it is:\n# History\n## Flood\n# Use\n# history",
        "## Orrin Dam\n### **History**\n#### Flood\n### 2. Use [3]",
        "1. History\n   - Flood\n2. Use",
    ],
)
def test_outlines_are_read_in_any_form(written):
    assert write_outline(read_outline(written, "Orrin Dam")) == "## History\n### Flood\n## Use"


def test_prose_is_no_outline():
    with pytest.raises(ValueError, match="## History"):
        read_outline("It is a dam.", "Orrin Dam")


def test_topics_and_questions_are_read_through_markdown():
    assert read_topics("Sure:\n**Topic:** Dam\nRelated topics:\n- A\n- B") == ("Dam", ["A", "B"])
    assert read_question("Thank you.\n**Q:** Who built it? And why?") == "Who built it?"


def test_an_interviewer_may_not_answer_in_place_of_asking():
    assert read_question("Tell me of its past.") == "Tell me of its past."
    with pytest.raises(ValueError, match="one question"):
        read_question("The dam is a well-known work of the last century. " * 3)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("It was first lit in May 1868. Sad.", "It was first lit in May 1868 [2]. Sad."),
        ("Its tower is made of red granite.", "Its tower is made of red granite [1]."),
        ("It was first lit in May 1868 [1].", "It was first lit in May 1868 [1]."),
        ("It was first lit in May 1868. [1]", "It was first lit in May 1868. [1]"),
        ("It was first lit.", "It was first lit."),
        ("It was first lit in May by a keeper who had come from far across the sea.",) * 2,
        ("```\nIt was first lit in May 1868.\n```",) * 2,
    ],
)
def test_only_a_copied_sentence_with_no_citation_is_given_one(written, expected):
    sources = [
        {"title": "Tower", "source": "a.md", "text": "The tower is made of red granite."},
        {
            "title": "Lamp",
            "source": "b.md",
            "text": "Brenn built it. It was first lit in May 1868.",
        },
    ]
    assert grounded("History", written, sources)["text"] == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "Bis zu 5 Tage Resturlaub können bis zum 31. März übertragen werden",
        "The lamp was first lit in that year by Dr. Brenn",
        "The tower at the harbour has a height of approx. 40 metres",
        "Der Turm ist aus hartem Stein gebaut, z. B. Granit",
    ],
)
def test_no_citation_is_put_inside_a_sentence(sentence):
    sources = [{"title": "Notes", "source": "a.md", "text": f"{sentence}."}]
    assert grounded("Notes", f"{sentence}.", sources)["text"] == f"{sentence} [1]."
