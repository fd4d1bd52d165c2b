import json
import subprocess
import sys
from pathlib import Path

import pytest

from agentgraphs.cli import _parser
from agentgraphs.cli.request import pattern_for
from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.patterns import PATTERNS
from agentgraphs.specs import Pattern
from agentgraphs.tools.choice import choose_tools

pytestmark = pytest.mark.sample(1)

REWOO = ("run", "--pattern", "rewoo")
DOCUMENTS = str(Path(__file__).parents[2] / "examples" / "documents")

MCP_SERVER = '''
from fastmcp import FastMCP

server, calls = FastMCP("counter"), []


@server.tool
def count(word: str) -> int:
    """Count the calls so far."""
    calls.append(word)
    return len(calls)


server.run(show_banner=False)
'''


def test_a_pipe_gets_the_plan_the_steps_the_answer_and_the_usage_in_order(cli):
    ran = cli(*REWOO, "What is six sevens?")
    starts = [
        "Plan:",
        "  #E1 = calculator[6 * 7]",
        "E1 started",
        "E1 ok",
        "Answer: 42",
        "Usage: 2 ",
    ]
    assert (ran.status, ran.err) == (0, "")
    assert all(
        line.startswith(start) for line, start in zip(ran.out.splitlines(), starts, strict=True)
    )


def test_json_is_alone_on_standard_output(cli):
    ran = cli(*REWOO, "Six sevens?", "--json")
    output = json.loads(ran.out)
    assert output["results"]["E1"]["value"] == 42
    assert output["messages"][-1] == {"type": "ai", "content": "42"}
    assert not [key for key in output if key.startswith("_")]
    assert "E1 ok" in ran.err


@pytest.mark.parametrize("dash", [[], ["-"]])
def test_the_task_can_come_on_standard_input(cli, model, dash):
    assert cli(*REWOO, *dash, "-q", stdin="\ufeffSix\r\nsevens, né?\r\n").out == "42\n"
    assert model.requests[0]["messages"][-1]["content"].endswith("\nTask: Six\nsevens, né?")


def test_documents_are_searched(cli, model):
    model.plan = "#E1 = search[Kestrel Cup]"
    assert "Ilka Varnamo" in cli(*REWOO, "Who won?", "--docs", DOCUMENTS, "-q").out


@pytest.mark.parametrize("reference", ["own_tools:note", "own_tools.py:both"])
def test_own_tools_are_loaded(cli, model, reference):
    model.plan = "#E1 = note[hello]"
    assert cli(*REWOO, "Note it", "--tools", reference, "-q").out == "noted hello\n"


@pytest.mark.parametrize(
    ("names", "docs", "expected"),
    [
        ([], [], ["calculator", "web_search", "wikipedia"]),
        ([], [DOCUMENTS], ["search", "calculator"]),
        (["own_tools:note"], [], ["note", "calculator"]),
        (["own_tools:note", "none"], [], ["note"]),
        (["wikipedia"], [DOCUMENTS], ["search", "wikipedia"]),
    ],
)
def test_which_tools_are_given(model, names, docs, expected):
    assert list(make_toolbox(choose_tools(names, docs, []))) == expected


@pytest.mark.server
def test_an_mcp_server_keeps_its_session_between_calls(model, monkeypatch):
    monkeypatch.setenv("PYTHON", sys.executable)
    Path("server.py").write_text(MCP_SERVER)
    servers = {
        "counter": {"command": sys.executable, "args": ["server.py"]},
        "other": {"command": "${PYTHON}", "args": ["server.py"]},
        "unwanted": {"command": "no-such-program", "disabled": True},
    }
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    model.plan = "#E1 = counter_count[a]\n#E2 = counter_count[#E1]\n#E3 = other_count[#E2]"
    command = [sys.executable, "-m", "agentgraphs.cli", *REWOO, "Count", "--mcp", "mcp.json", "-q"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "1 | 2 | 1\n")
    assert "Traceback" not in ran.stderr


@pytest.mark.server
def test_an_mcp_servers_question_is_asked_at_the_terminal(cli, model):
    script = Path(__file__).parents[1] / "tools" / "mcp" / "server.py"
    server = {"command": sys.executable, "args": [str(script), "journal"]}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"bank": server}}))
    model.plan = "#E1 = transfer[]"
    ran = cli(*REWOO, "Send", "--mcp", "mcp.json", stdin="lots\n250\n\nyes\n")
    assert ran.status == 0 and "asks: How much?" in ran.err
    assert Path("journal").read_text() == "began\nsent 250 slow\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program"),
        ({"url": "${UNSET}"}, "UNSET is not set"),
        ({}, "command"),
    ],
)
def test_an_mcp_server_that_cannot_start_is_named(cli, server, cause):
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"broken": server}}))
    ran = cli(*REWOO, "Count", "--mcp", "mcp.json")
    assert (ran.status, ran.err.count("\n")) == (1, 1)
    assert "'broken'" in ran.err
    assert cause in ran.err


def test_each_role_gets_its_model(cli, model):
    cli(*REWOO, "Six sevens?", "--model", "openai:small", "--role", "planner=openai:big")
    assert [request["model"] for request in model.requests] == ["big", "small"]


def test_a_budget_stops_the_run_and_says_so(cli, model):
    model.plan = "#E1 = calculator[1 + 1]\n#E2 = calculator[#E1 + 1]"
    ran = cli(*REWOO, "Count", "--max-tool-calls", "1")
    assert "E2 skipped" in ran.out
    assert "Stopped early" in ran.out
    assert ran.status == 1
    assert "not complete: stopped at a limit" in ran.err


def test_a_dot_env_file_sets_what_is_not_set(cli, model, monkeypatch):
    monkeypatch.delenv("AGENTGRAPHS_MODEL")
    settings = "AGENTGRAPHS_MODEL=openai:from-file\r\nOPENAI_API_KEY=ignored\r\n"
    Path(".env").write_text(settings, encoding="utf-16")
    assert cli(*REWOO, "Six sevens?", "-q").out == "42\n"
    assert model.requests[0]["model"] == "from-file"


def test_a_run_that_fails_still_leaves_its_report(cli, model):
    model.plan = "#E1 = nothing[x]"
    assert cli(*REWOO, "Six sevens?", "--report", "run.html").status == 1
    assert "Unknown tool" in Path("run.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "pattern"),
    [
        ([], "program"),
        (["--model", "local", "--profile", "large"], "program"),
        (["--model", "local", "--role", "planner=openai:big"], "program"),
        (["--model", "local", "--recipes", "book"], "program"),
        (["--model", "local", "--untrusted", "mail"], "program"),
        (["--model", "local"], "rewoo"),
        (["--role", "planner=local:smollm3"], "rewoo"),
        (["--profile", "small"], "rewoo"),
    ],
)
def test_the_default_pattern_is_program_unless_a_small_model_must_plan(model, flags, pattern):
    assert pattern_for({}, _parser().parse_args(["run", *flags])) == pattern


def test_with_no_pattern_a_program_is_written(cli, model):
    model.reply = lambda _: "```python\nanswer(calculator('6 * 7'))\n```"
    output = json.loads(cli("run", "Six sevens?", "--json").out)
    assert (output["answer"], len(output["rounds"])) == ("42", 1)


def test_settings_are_read_as_json_or_text():
    parsed = Pattern.parse("Tree-of-Thoughts:beam=2,search=depth_first, tool_calling=False")
    settings = {"beam": 2, "search": "depth_first", "tool_calling": False}
    assert parsed == Pattern("tree_of_thoughts", settings)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "There is no task"),
        (["  "], "task is empty"),
        (["x", "--pattern", "rewo"], "react, rewoo"),
        (["x", "--pattern", "react:beam=2"], "act_only"),
        (["x", "--pattern", "react:act_only"], "needs a value"),
        (["x", "--pattern", "react:act_only=no"], "true or false"),
        (["x", "--pattern", "react:max_repeats=many"], "whole number"),
        (["x", "--pattern", "react", "--input", "a=1"], "react makes no plan"),
        (["x", "--role", "judge=openai:a"], "planner"),
        (["x", "--role", "planner"], "NAME=VALUE"),
        (["x", "--model", "nope:x"], "nope:x"),
        (["x", "--tools", "calc"], "built-in ones"),
        (["x", "--tools", "missing:tool"], "No module named 'missing'"),
        (["x", "--tools", "own_tools:missing"], "no attribute 'missing'"),
        (["x", "--tools", "missing.py:tool"], "no file missing.py"),
        (["x", "--docs", "missing"], "missing"),
        (["x", "--mcp", "own_tools.py"], "is not JSON"),
        (["x", "--approve", "mail"], "calculator"),
        (["x", "--max-tokens", "0"], "above zero"),
        (["x", "--max-tokens", "lots"], "invalid int"),
        (["x", "--report", "missing/run.html"], "no folder missing"),
        (["x", "--env-file", "missing"], "missing cannot be read"),
        (["x", "--thread", "t", "--db", "own_tools.py"], "not a database"),
        (["About #input.city"], "--input city=VALUE"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(cli, model, words, cause):
    ran = cli("run", *words, "-q")
    assert ran.status in (1, 2)
    assert (ran.out, ran.err.count("\n")) == ("", 1)
    assert cause in ran.err
    assert not model.requests


@pytest.mark.parametrize("words", [["--help"], ["run", "--help"], ["patterns"]])
def test_help_imports_nothing_heavy(words, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "agentgraphs.cli", *words]
    ran = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"langgraph", "langchain_core", "pydantic", "rich", "numpy"}


@pytest.mark.parametrize("name", PATTERNS)
def test_every_pattern_is_listed_described_and_drawn(cli, name):
    assert PATTERNS[name] in cli("patterns").out
    assert "solver" in cli("patterns", name).out.partition("Roles:")[2]
    assert "▶ END" in cli("draw", name).out
    assert "solver" in cli("draw", name, "--format", "mermaid").out
    assert ">solver</text>" in cli("draw", name, "--format", "svg").out
