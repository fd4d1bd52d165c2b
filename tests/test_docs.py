"""The manual's snippets run, its diagrams are true and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.testing import ScriptedModel

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]

# Snippets that need more than a chat model. The tests marked `model` cover what they show.
NEEDS_A_REAL_MODEL = re.compile(r"vision_experts|resolve_model")


def plausible_reply(call):
    """One reply that is a plan, a list, a verdict or an answer, as its reader needs."""
    if call.prompt in ("text_agent", "text_sampler"):
        return "Action: finish[42]"
    if call.prompt == "planner" and "#E1" in call.text:
        return "#E1 = llm[Look it up.]"
    return "1. Look up the Kestrel Cup.\nScore: 9\nsure\nAnswer: 42"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_snippets_run(page, tmp_path, monkeypatch):
    def stand_in(spec):
        return spec if isinstance(spec, ScriptedModel) else ScriptedModel(plausible_reply)

    monkeypatch.setattr("agentgraphs.core.runtime.options.resolve_model", stand_in)
    monkeypatch.setattr("langchain.agents.factory.init_chat_model", stand_in)
    monkeypatch.setenv("AGENTGRAPHS_MODEL", "local")
    monkeypatch.chdir(tmp_path)
    for folder in ("examples/documents", "notes"):
        shutil.copytree(ROOT / "examples/documents", folder)
    names = {"__name__": "snippet"}
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec")
        if not NEEDS_A_REAL_MODEL.search(block):
            exec(code, names)


@pytest.mark.parametrize("name", PATTERNS)
def test_a_patterns_diagram_is_its_graph(name):
    diagram = blocks(ROOT / "docs" / "patterns" / f"{name}.md", "mermaid")[0]
    drawn = set(re.findall(r"(\w+) -.*-> *(?:\|.*\| *)?(\w+)", diagram))
    edges = {(e.source, e.target, e.data) for e in factory(name)().get_graph().edges}
    real = {(source, target) for source, target, _ in edges}
    main = {(s, t) for s, t, label in edges if label != "stop early" and "__" not in s + t}
    assert main <= drawn <= real


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_name_real_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text()):
        text = (page.parent / target if target else page).read_text().lower()
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
