import io
import shutil
from itertools import combinations

import pytest

from agentgraphs import InputError, create_llm_compiler, create_program
from agentgraphs.display import watch, write_report
from agentgraphs.display.timeline import critical_path, timeline
from agentgraphs.display.trace import Trace, Visit
from agentgraphs.patterns import PATTERNS
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator
from tests.contract.cases import task_for
from tests.display.runs import THREE_STEPS, hostile_run, pattern_graph, planned, sixty_steps

pytestmark = pytest.mark.sample(1)


@pytest.fixture
def report(tmp_path):
    def write(graph, start):
        write_report(watch(graph, start, file=io.StringIO()), tmp_path / "run.html")
        return tmp_path / "run.html"

    return write


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Open a file offline, and check that it asked for nothing else."""
    page, requested = browser.new_page(offline=True), []
    page.on("request", lambda request: requested.append(request.url))
    yield lambda path: (page.goto(path.as_uri()), page)[1]
    page.close()
    assert len(requested) == 1


def timed(*steps):
    """A trace of (id, needs, start, seconds)."""
    return Trace.of_output(
        {
            "steps": [{"id": s[0], "tool": "t", "args": {}, "after": s[1]} for s in steps],
            "results": {s[0]: {"status": "ok", "started": s[2], "seconds": s[3]} for s in steps},
        }
    )


def test_the_critical_path_goes_through_the_input_that_came_last():
    trace = timed(
        ("E1", [], 0, 1), ("E2", [], 0, 3), ("E3", ["E1"], 1, 4), ("E4", ["E2", "E3"], 5, 1)
    )
    assert critical_path(trace) == ["E1", "E3", "E4"]


def test_each_round_has_its_part_of_the_critical_path():
    trace = timed(("E1", [], 0, 1), ("E2", [], 0, 3), ("E3", [], 4, 1))
    trace.steps["E3"].round = 1
    assert critical_path(trace) == ["E2", "E3"]


def test_the_timeline_leaves_out_a_pause():
    trace = timed(("E1", [], 9001, 1))
    trace.visits = [Visit("planner", 1000, 1002), Visit("tool", 9000, 9003)]
    assert [bar.start for bar in timeline(trace)] == [0, 2, 3]


@pytest.mark.parametrize("name", PATTERNS)
def test_the_output_of_invoke_is_enough_for_every_pattern(name, tmp_path):
    output = pattern_graph(name).invoke({"task": task_for("alpha")})
    write_report(output, tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert "CODE-ALPHA" in page
    assert all(f"<td>{role}</td>" in page for role in output["usage"]["by_role"])
    for key in ("tree", "attempts", "steps"):
        assert (f'<section id="{key}">' in page) == bool(output.get(key))


def test_a_replan_is_shown_beside_the_first_plan(report):
    script = {
        "planner": ["1. calculator(1 / 0)"],
        "joiner": ["Replan: it failed", "Answer: 2"],
        "replan": ["2. calculator(1 + 1)"],
    }
    path = report(create_llm_compiler(ScriptedModel(script), [calculator]), "Add")
    first, second = path.read_text(encoding="utf-8").partition("First plan")[2].split("Replan 1")
    assert "1 / 0" in first
    assert "2. calculator" in second


def test_an_article_is_typeset_above_the_passages_that_it_cites(tmp_path):
    def page(**output):
        write_report(planned().invoke({"task": "Go"}) | output, tmp_path / "run.html")
        return (tmp_path / "run.html").read_text(encoding="utf-8")

    answer = "# Dam\n\n**Old** [1]. <img src=x> ![a](b.png) [c](//d.test) <https://e.test>"
    cited = {"number": 1, "title": "Annals", "source": "a.md:2", "snippets": ["Built in 1931."]}
    article = page(answer=answer, references=[cited], interviews=[{}])
    assert "<h1>Dam</h1>\n<p><strong>Old</strong> [1]. &lt;img" in article
    assert "<img" not in article
    assert "<a " not in article
    passages = article.partition('id="cited"')[2].partition("</section>")[0]
    assert all(text in passages for text in ["[1] Annals", "a.md:2", "Built in 1931."])

    plain = page(answer="2*3*4", citations=[{"title": "A", "source": "a.md:2", "text": "So."}])
    assert "2*3*4" in plain
    assert "a.md:2" in plain.partition('id="cited"')[2].partition("</section>")[0]


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(InputError, match="takes what"):
        write_report("run.html", {})
    with pytest.raises(InputError, match="cannot be written"):
        write_report(planned().invoke({"task": "Go"}), tmp_path / "missing" / "run.html")


@pytest.mark.server
@pytest.mark.parametrize(
    ("plan", "steps"), [(THREE_STEPS, 3), (sixty_steps(), 60)], ids=["3", "60"]
)
def test_a_browser_shows_every_step_in_a_box_of_its_own(report, visit, plan, steps):
    page = visit(report(planned(plan), "Work it out"))
    boxes = [box.bounding_box() for box in page.locator("#plan .box").all()]
    assert len(boxes) == page.locator("#steps .step").count() == steps
    for one, other in combinations(boxes, 2):
        assert any(
            one[at] + one[size] <= other[at] or other[at] + other[size] <= one[at]
            for at, size in [("x", "width"), ("y", "height")]
        )
    assert page.locator("#timeline .critical").count() >= 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    details = page.locator("#steps .step dl").first
    was_open = details.is_visible()
    page.locator("#steps summary").first.click()
    assert details.is_visible() != was_open


@pytest.mark.server
def test_text_stays_text_in_a_browser(report, visit):
    page = visit(report(*hostile_run()))
    assert page.locator("script, img").count() == 0
    for place in ("h1", ".answer", "#plan svg", ".step.ok", ".step.failed"):
        assert "<script>document.title='owned'</script>" in page.locator(place).first.text_content()


@pytest.mark.server
def test_a_written_file_is_downloaded_and_never_run(report, visit):
    script = "<script>document.title='owned'</script>"
    contents = {"page.html": script, '"><img src=x>.svg': script, "large.csv": "1\n" * 2_000_000}
    source = f"for name, text in {contents | {'large.csv': ''}}.items():\n"
    source += "    open(name, 'w').write(text or '1\\n' * 2_000_000)\nanswer('Done')"
    graph = create_program(ScriptedModel([]))
    page = visit(report(graph, {"task": "Write", "saved_plan": source}))
    saved = {}
    for name, content in contents.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert download.value.path().read_text() == content
        saved[name] = download.value.suggested_filename
    assert [*saved.values()] == ["out-page.html", "out-___img src=x_.svg", "large.csv"]
    assert (page.title(), page.locator("script, img, #rest").count()) == ("Write", 0)
    assert "4.0 MB" in page.inner_text("#files")


@pytest.mark.server
def test_a_thousand_changes_fit_a_screen_with_the_exceptions_first(tmp_path, visit):
    markup = "<img src=x><script>document.title='owned'</script>"
    made = {"id": "1", "tool": markup, "status": "undone", "decision": {"by": markup}}
    changes = [made | {"args": {"n": n, markup: markup * (n % 9)}} for n in range(1000)]
    changes[700] |= {"status": "ok", "undo_error": markup}
    write_report(changes, tmp_path / "changes.html")
    page = visit(tmp_path / "changes.html")
    rows = page.locator(".changes tbody tr")
    assert (rows.count(), page.locator("script, img").count()) == (1000, 0)
    assert rows.first.locator("td").first.inner_text().endswith("701")
    assert rows.first.locator("td").last.inner_text() == markup
    assert "999 undone, 1 made (1 with an undo error)" in page.inner_text(".changes > summary")
    assert page.evaluate("document.body.scrollHeight <= innerHeight")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
