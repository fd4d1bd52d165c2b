"""Each notebook runs against a stand-in, by the one line that a user changes for a hosted model."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from agentgraphs.patterns import PATTERNS
from agentgraphs.testing import tool_calls
from tests.served_cases import call_of
from tests.standin import MODEL, OpenAIStandIn

FOLDER = Path(__file__).parents[1] / "notebooks"
LOOK_UP = "#E1 = search[Kestrel Cup]"
CITED = "Ilka Varnamo won it [1]."

# For each notebook: its patterns, replies by prompt name, and a text that a right run shows.
SCRIPTS = {
    "1_first_steps": ("rewoo", {"planner": LOOK_UP}, "sunny in Carrowgate"),
    "2_three_patterns": ("rewoo llm_compiler", {"planner": LOOK_UP}, "llm_compiler  2 model calls"),
    "3_repair": ("adaptive", {"replan": "#E3 = search[Kestrel Cup]"}, "E3 ok"),
    "4_approve_and_resume": ("rewoo", {"planner": LOOK_UP}, "Celsius. Bring a coat."),
    "5_reflection_and_search": (
        "reflection reflexion tree_of_thoughts lats",
        {
            "writer": "Come and stay.",
            "reviser": "Meet the Senn.",
            "proposer": "- Halve 24.\n- Guess.",
            "rater": "sure",
            "finisher": "Answer: 11 and 13",
        },
        "--- solver Meet the Senn.",
    ),
    "6_storm": (
        "storm",
        {
            "planner": "Topic: Kestrel Cup",
            "perspectives": "- A coach, who asks about players.",
            "question": "Who won the Kestrel Cup?",
            "queries": "Kestrel Cup",
            "outline": "## History",
            "revise": "## Winners",
            **dict.fromkeys(["expert", "section", "lead"], CITED),
        },
        CITED,
    ),
    "7_hugginggpt": ("hugginggpt", {"planner": "#E1 = object_detection[#input.image1]"}, "'cup'"),
    "8_choosing_a_pattern": ("rewoo plan_and_solve", {"planner": LOOK_UP}, "model alone"),
    "9_programs": (
        "program",
        {
            "worker": "Thank you.",
            "chooser": '{"call": {"recipe": "refund_damaged", "arguments": {"customer": "Ada"}}}',
        },
        "Refunds: [1002, 1004, 1006] Mails: 1",
    ),
    "10_reviewing_changes": ("program", {}, "Lanterns refunded: [2005] Mails: 15"),
    "11_plans_in_prose": (
        "plan_execute babyagi plan_and_solve self_discover",
        {"planner": "1. Look up the winner.\n2. Look up her town.", "select": "1, 2"},
        "E2 ok: Answer: Ilka Varnamo",
    ),
}
NOTEBOOKS = sorted(path.stem for path in FOLDER.glob("*.ipynb"))


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def shown(notebook):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    return "".join(o.get("text") or "".join(map(str, o.get("data", {}).values())) for o in outputs)


def test_every_pattern_is_in_a_notebook_that_streams_updates():
    notebooks = ["".join(cell.source for cell in code_cells(read(name))) for name in NOTEBOOKS]
    streaming = "".join(code for code in notebooks if '"updates"' in code)
    assert [name for name in PATTERNS if f"create_{name}(" not in streaming] == []


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_saved_outputs_are_of_one_whole_run_with_the_model_named_and_no_path(name):
    notebook = read(name)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert not any(counts) or counts == list(range(1, len(counts) + 1))
    assert "SmolLM2" in notebook.cells[0].source
    assert not re.search(r"(?<![\w.])/(tmp|home|root|work|Users)/|Traceback", shown(notebook))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.model if "hugginggpt" in name else pytest.mark.server)
        for name in NOTEBOOKS
    ],
)
def test_it_runs(name, monkeypatch):
    patterns, replies, expected = SCRIPTS[name]

    def reply(request):
        call = call_of(patterns, request)
        if call.prompt == "planner" and "read_file" in call.text:
            return "#E1 = read_file[weather.md]"
        if call.tools and call.messages[-1].type != "tool":
            return tool_calls(("search", {"query": "Kestrel Cup"}))
        return replies.get(call.prompt, "Answer: Ilka Varnamo")

    notebook = read(name)
    first = code_cells(notebook)[0]
    first.source = first.source.replace('MODEL = "local"', f'MODEL = "openai:{MODEL}"')
    with OpenAIStandIn(reply) as server:
        for variable, value in server.environment.items():
            monkeypatch.setenv(variable, value)
        NotebookClient(notebook, resources={"metadata": {"path": FOLDER}}).execute()
    assert bool(server.requests) == bool(replies)
    assert expected in shown(notebook)
