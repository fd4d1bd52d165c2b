import re
import threading

import pytest
from langchain_core.documents import Document
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import Budget, ConfigError, create_storm, declare
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator, document_search

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Write about Orrin Dam."}
BUILT = {"title": "Annals", "source": "https://a.test/1", "text": "History: it opened in 1931."}
FLOOD = {"title": "News", "source": "https://b.test/2", "text": "A flood broke it in 1957."}
SMALL = {"perspectives": 1, "turns": 1, "max_sections": 2}


@declare(role="search")
def search(query: str):
    return [BUILT, FLOOD]


def model_for(**changes):
    replies = {
        "planner": "Topic: Orrin Dam\nRelated: Dams; Orrin River",
        "perspectives": "- An engineer\n- A farmer\n- A poet\n- A fifth wheel",
        "question": lambda call: f"Question {call.question.count('Q:') + 1}?",
        "queries": lambda call: re.search(r"Question \d", call.question)[0],
        "expert": lambda call: "It broke in 1957 [2]." if "1957" in call.question else "No idea.",
        "outline": "## History\n## Tourism",
        "revise": "## History\n## Flood",
        "section": "It stood [1].",
        "lead": "It was a dam [1].",
    } | changes
    return ScriptedModel({n: r if callable(r) else (lambda _, r=r: r) for n, r in replies.items()})


def asked(model, prompt):
    return [call.question for call in model.calls if call.prompt == prompt]


def cite(fact, call):
    """The number under which this writer was shown a fact."""
    return re.search(rf"(\[\d+\])\n<result>.*{fact}", call.question)[1]


def test_the_stages_follow_the_source(invoke):
    model = model_for()
    output = invoke(create_storm(model, [search]), TASK)
    assert "Annals: History" in asked(model, "perspectives")[0]
    general, *chosen = [one["perspective"] for one in output["interviews"]]
    assert "basic facts" in general
    assert chosen == ["An engineer", "A farmer", "A poet"]
    assert [len(one["exchanges"]) for one in output["interviews"]] == [3] * 4
    assert "Q: Question 1?\nA: It broke in 1957." in asked(model, "question")[4]
    assert "1957" not in asked(model, "outline")[0]
    assert "1957" in asked(model, "revise")[0]
    assert "## Tourism" in asked(model, "revise")[0]
    assert output["plan"] == "## History\n## Flood"
    assert model.calls[-1].prompt == "lead"
    assert "It stood" in model.calls[-1].question
    assert output["usage"]["model_calls"] == 5 + 3 * 4 * 3 + 2
    # Four interviewers wanted each of the last three queries.
    queries = ["Orrin Dam", "Dams", "Orrin River", "Question 1", "Question 2", "Question 3"]
    assert [step["args"]["query"] for step in output["steps"]] == queries


def test_interviews_and_sections_run_together(invoke):
    barrier = threading.Barrier(2, timeout=20)

    def meeting(reply):
        return lambda call: (barrier.wait(), reply)[1]

    model = model_for(
        question=meeting("Why?"), queries="dam", expert=meeting("So."), section=meeting("It is.")
    )
    assert invoke(create_storm(model, [search], **SMALL), TASK)["answer"].count("It is.") == 2


def test_each_section_gets_the_snippets_that_suit_its_headings():
    model = model_for()
    create_storm(model, [search], snippets=1, **SMALL).invoke(TASK)
    prompts = asked(model, "section")
    seen = {re.search("## (.+)", text)[1]: re.findall(r"19\d\d", text) for text in prompts}
    assert seen == {"History": ["1931"], "Flood": ["1957"]}


@pytest.mark.parametrize(
    "outline",
    [
        "## Timeline\n### Later\nFacts: opened in 1931; broke in 1957\n## Sources\nFacts: none",
        "## Timeline\n- **Facts:** opened in 1931\n- **Facts:** broke in 1957",
    ],
)
def test_a_section_gets_the_sources_of_its_facts_though_they_lack_its_title(outline):
    model = model_for(revise=outline)
    output = create_storm(model, [search], snippets=1, **SMALL).invoke(TASK)
    [prompt] = asked(model, "section")
    assert re.findall(r"19\d\d", prompt) == ["1931", "1957"]
    assert "Facts" not in output["plan"]


def test_a_source_has_one_number_whatever_each_writer_called_it():
    def section(call):
        return f"Opened {cite(1931, call)}. Broke {cite(1957, call)}."

    model = model_for(section=section, lead=lambda call: "A dam that broke [2].")
    output = create_storm(model, [search], **SMALL).invoke(TASK)
    assert output["answer"].split("\n\n") == [
        "# Orrin Dam",
        "A dam that broke [1].",
        "## History",
        "Opened [2]. Broke [1].",
        "## Flood",
        "Opened [2]. Broke [1].",
        "## References",
        "[1] News. <https://b.test/2>",
        "[2] Annals. <https://a.test/1>",
    ]
    assert [r["snippets"] for r in output["references"]] == [[FLOOD["text"]], [BUILT["text"]]]


def test_false_citations_go():
    false = "It opened [1]. It broke [2][7], see https://made.up/page."
    model = model_for(revise="## History", section=false, lead=false)
    output = create_storm(model, [search], **SMALL).invoke(TASK)
    assert output["answer"].count("It opened [1]. It broke [2], see.\n") == 2
    assert "made.up" not in output["answer"]
    assert [r["source"] for r in output["references"]] == [BUILT["source"], FLOOD["source"]]


@pytest.mark.parametrize("nothing", [[], "", None, {"results": []}])
def test_with_nothing_retrieved_no_article_is_written(invoke, nothing):
    @declare(role="search")
    def search(query: str):
        return nothing

    model = model_for()
    output = invoke(create_storm(model, [search]), TASK)
    assert output["answer"] == "The searches found nothing on Orrin Dam, so no article was written."
    assert {call.prompt for call in model.calls}.isdisjoint({"expert", "section", "lead"})
    assert "cannot answer" in output["interviews"][0]["exchanges"][0]["answer"]


def test_a_broken_search_is_named_as_the_cause():
    @declare(role="search")
    def search(query: str):
        raise ValueError("The line is down.")

    assert "line is down" in create_storm(model_for(), [search], **SMALL).invoke(TASK)["answer"]


@pytest.mark.parametrize("again", ["Done.", "Question 1?", "It is a dam. " * 20])
def test_an_interviewer_with_nothing_new_stops(again):
    def question(call):
        asking = next(m.text for m in reversed(call.messages) if "Orrin Dam" in m.text)
        has_asked = asking.count("Q:")
        return again if has_asked and "engineer" in asking else f"Question {has_asked + 1}?"

    output = create_storm(model_for(question=question), [search], perspectives=1).invoke(TASK)
    assert [len(one["exchanges"]) for one in output["interviews"]] == [3, 1]


def test_without_perspectives_there_is_no_survey():
    output = create_storm(model_for(), [search], perspectives=0, turns=1).invoke(TASK)
    assert len(output["interviews"]) == len(output["steps"]) == 1


def test_a_tight_budget_shortens_the_research_and_not_the_article():
    graph = create_storm(model_for(), [search], max_sections=2, budget=Budget(model_calls=25))
    output = graph.invoke(TASK)
    assert output["stop_reason"] == "budget"
    assert "## Flood" in output["answer"]


def test_a_budget_too_small_for_sections_gives_a_checked_lead():
    model = model_for(lead="A dam [1][9].")
    output = create_storm(model, [search], budget=Budget(model_calls=3)).invoke(TASK)
    assert output["answer"].startswith("# Orrin Dam\n\nA dam [1].\n\n## References\n\n[1] ")


@pytest.mark.parametrize(
    ("result", "source"),
    [
        ("It opened in 1931.[2]", "archive[Question 1]"),
        ("Menu. " * 900 + "Question 1: It opened in 1931.", "archive[Question 1]"),
        ({"year": 1931}, "archive[Question 1]"),
        ([Document("It opened in 1931.", metadata={"source": "a.pdf"})], "a.pdf"),
        ({"results": [{"url": "https://a.test", "content": "In 1931."}]}, "https://a.test"),
    ],
    ids=["text", "long text", "record", "documents", "service"],
)
def test_any_search_tool_will_do(result, source):
    @declare(read_only=True)
    def archive(words: str):
        return result

    [cited] = create_storm(model_for(revise="## 1931"), [calculator, archive], **SMALL).invoke(
        TASK
    )["references"]
    assert cited["source"] == source
    assert "1931" in cited["snippets"][0]
    assert "[2]" not in cited["snippets"][0]


def test_the_users_documents_are_cited_by_line(tmp_path):
    (tmp_path / "dam.md").write_text("# Orrin Dam\nIt opened in 1931.")
    output = create_storm(model_for(), [document_search(tmp_path)], **SMALL).invoke(TASK)
    assert output["references"][0]["source"] == f"{tmp_path / 'dam.md'}:2"


def test_only_search_tools_are_called():
    def mail(body: str):
        return "Sent."

    def archive(words: str):
        return [BUILT]

    def used(tools, **options):
        output = create_storm(model_for(), tools, **SMALL, **options).invoke(TASK)
        return {step["tool"] for step in output["steps"]}

    declared = StructuredTool.from_function(
        archive, description="Old.", metadata={"role": "search"}
    )
    assert used([mail, search, archive], search_tools=["archive"]) == {"archive"}
    assert used([calculator, mail, archive], read_only=["archive"]) == {"archive"}
    assert used([mail, declare(archive, read_only=True)]) == {"archive"}
    with pytest.warns(UserWarning, match="does not search with mail"):
        assert used([mail, declared]) == {"archive"}
    with pytest.raises(ConfigError, match=r"with mail, archive\. .*search_tools.*declare"):
        create_storm(model_for(), [mail, archive], read_only=True)
    for tools in [mail], [calculator, mail]:
        with pytest.raises(ConfigError, match=r"with mail\. .*search_tools.*declare"):
            create_storm(model_for(), tools)
    with pytest.raises(ConfigError, match="needs a search tool"):
        create_storm(model_for()).invoke(TASK)


@pytest.mark.parametrize(("remove_repeats", "times"), [(False, 3), (True, 2)])
def test_repeats_are_removed_on_request_but_not_from_the_lead(remove_repeats, times):
    model = model_for(lead="It stood [1].")
    graph = create_storm(model, [search], remove_repeats=remove_repeats, **SMALL)
    assert graph.invoke(TASK)["answer"].count("It stood") == times


def test_the_expert_sees_what_an_edited_search_found(thread):
    model, gate = model_for(), {"approve_tools": ["search"], "checkpointer": InMemorySaver()}
    graph = create_storm(model, [search], perspectives=0, turns=1, **gate)
    graph.invoke(TASK, thread)
    edit = {"type": "edit", "edited_action": {"args": {"query": "flood"}}}
    graph.invoke(Command(resume=edit), thread)
    assert FLOOD["text"] in asked(model, "expert")[0]
