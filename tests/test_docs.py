"""The manual's snippets run, its diagrams are true and its links lead somewhere."""

import json
import re
import shutil
from importlib.resources import files

import pytest
from PIL import Image

from agentgraphs import parse_plan
from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools.mcp.settings import read_servers
from tests.manual import PAGES, ROOT, SHELLS, SUPPORT, blocks, name_of

VISION = ROOT / "docs/patterns/hugginggpt.md"


def plausible_reply(call):
    """One reply that is a plan, a list, a verdict or an answer, as its reader needs."""
    if call.prompt in ("text_agent", "text_sampler"):
        return "Action: finish[42]"
    if call.prompt == "planner" and "#E1" in call.text:
        return "#E1 = llm[Look it up.]"
    return "1. Look up the Kestrel Cup.\nScore: 9\nsure\nAnswer: 42"


def run_snippets(page):
    """Run a page's Python blocks in order, and return the names that they define."""
    names = {"__name__": "snippet"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_block_is_of_a_kind_that_has_a_test(page):
    """Blocks of `text` show output and plans. test_docs_commands.py has the shell's blocks."""
    fences = re.findall(r"^ *```.*", page.read_text(), re.MULTILINE)
    known = {f"```{kind}" for kind in ("python", "json", "mermaid", "text", *SHELLS)}
    assert set(fences[::2]) <= known


@pytest.mark.parametrize(
    "page",
    # The snippet of SUPPORT needs a server, which test_docs_commands.py starts.
    [page for page in PAGES if blocks(page, "python") and page not in (VISION, SUPPORT)],
    ids=name_of,
)
def test_snippets_run(page, tmp_path, monkeypatch):
    def stand_in(spec):
        return spec if isinstance(spec, ScriptedModel) else ScriptedModel(plausible_reply)

    monkeypatch.setattr("agentgraphs.core.runtime.options.resolve_model", stand_in)
    monkeypatch.setattr("langchain.agents.factory.init_chat_model", stand_in)
    monkeypatch.setenv("AGENTGRAPHS_MODEL", "local")
    monkeypatch.chdir(tmp_path)
    for folder in ("examples/documents", "notes"):
        shutil.copytree(ROOT / "examples/documents", folder)
    run_snippets(page)


@pytest.mark.model
@pytest.mark.timeout(1800)
def test_the_vision_snippets_run_on_real_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    Image.open(files("skimage") / "data" / "coffee.png").save("photos/desk.jpg")
    output = run_snippets(VISION)["output"]
    assert "cup" in str([result["value"] for result in output["results"].values()])
    assert output["answer"]


def search(query: str):
    """The tool that the manual's plans call."""


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "json")], ids=name_of)
def test_json_examples_load(page, write, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "token")
    for block in blocks(page, "json"):
        match json.loads(block):
            case {"mcpServers": servers}:
                assert read_servers(write("mcp.json", block)).keys() == servers.keys()
            case {"steps": steps}:
                assert len(parse_plan(block, [search])) == len(steps)
            case {"type": "question"}:
                pass  # Nothing loads a pause. tests/tools/mcp/test_questions.py makes this one.
            case _:
                pytest.fail(f"No rule says how to load {block}")


@pytest.mark.parametrize("name", PATTERNS)
def test_a_patterns_diagram_is_its_graph(name):
    diagram = blocks(ROOT / "docs" / "patterns" / f"{name}.md", "mermaid")[0]
    drawn = set(re.findall(r"(\w+) -.*-> *(?:\|.*\| *)?(\w+)", diagram))
    edges = {(e.source, e.target, e.data) for e in factory(name)().get_graph().edges}
    real = {(source, target) for source, target, _ in edges}
    main = {(s, t) for s, t, label in edges if label != "stop early" and "__" not in s + t}
    assert main <= drawn <= real


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_scripts_that_a_page_names_exist(page):
    scripts = re.findall(r"python ((?:benchmarks|examples)/\S+\.py)", page.read_text())
    assert [script for script in scripts if not (ROOT / script).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_name_real_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text()):
        text = (page.parent / target if target else page).read_text().lower()
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
