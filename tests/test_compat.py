import threading
from functools import partial
from unittest.mock import Mock

import pytest

from agentgraphs import ConfigError, ModelError, REWOOAgent, declare
from agentgraphs.testing import ScriptedModel
from tests.standin import OpenAIStandIn

PLAN = """\
PLAN: Find the head of Acme -> {head}, then their news -> {news}

SOLVER: head
TOOL: search
PARAMS: {"query": "head of Acme"}

SOLVER: news
TOOL: search
PARAMS: {"query": "news of {head}"}
DEPENDS_ON: [head]
"""
MISSING = 'PLAN: Translate.\n\nSOLVER: word\nTOOL: translate\nPARAMS: {"text": "cat"}'


def search(query: str, limit: int = 3) -> str:
    """Searches the news."""
    return {"head of Acme": "Ada", "news of Ada": "Ada has retired."}[query]


def thinking(plan=PLAN):
    return ScriptedModel({"planner": [plan], "solver": lambda call: "She has retired."})


class Recording(REWOOAgent):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.seen = []

    def _call_solver(self, tool_name, params):
        self.seen.append((tool_name, params))
        return super()._call_solver(tool_name, params)


def test_it_runs_a_plan_of_blocks_and_a_subclass_sees_every_call():
    model = thinking()
    agent = Recording({"thinking": model}, {"search": search})
    assert agent.run("What is new?") == "She has retired."
    assert agent.seen == [("search", {"query": q}) for q in ("head of Acme", "news of Ada")]
    assert "Searches the news." in model.calls[0].text
    assert "Ada has retired." in model.calls[1].question


def test_the_solver_role_stands_in_for_a_missing_tool():
    model, cheap = thinking(MISSING), ScriptedModel(["chat"])
    agent = Recording({"thinking": model, "cheap": cheap}, solver_llm_role="cheap")
    output = agent.build_graph().invoke({"task": "Translate cat."})
    assert agent.seen == [("translate", {"text": "cat"})]
    assert "translate" in cheap.calls[0].question
    assert (output["results"]["E1"]["value"], output["usage"]["model_calls"]) == ("chat", 3)


def test_with_no_solver_role_a_missing_tool_fails_its_step():
    model = thinking(MISSING)
    REWOOAgent({"thinking": model}).run("Translate cat.")
    assert "FAILED: There is no tool 'translate'" in model.calls[-1].question


def test_a_failure_is_never_another_calls_input():
    broken = Mock(side_effect=ValueError("No line."))
    model = thinking()
    REWOOAgent({"thinking": model}, {"search": broken}).run("What is new?")
    broken.assert_called_once_with(query="head of Acme")
    assert "No line." in model.calls[-1].question


def test_independent_reads_run_together():
    barrier = threading.Barrier(2, timeout=10)
    plan = "\n".join(f'SOLVER: {n}\nTOOL: meet\nPARAMS: {{"who": "{n}"}}\n' for n in "ab")
    meet = declare(lambda who: barrier.wait(), read_only=True)
    agent = REWOOAgent({"thinking": thinking(plan)}, {"meet": meet})
    results = agent.graph.invoke({"task": "Meet."})["results"]
    assert {result["value"] for result in results.values()} == {0, 1}


def test_an_undeclared_tool_is_a_write_and_the_model_that_stands_in_is_not():
    plan = f'{MISSING}\n\nSOLVER: head\nTOOL: search\nPARAMS: {{"query": "head of Acme"}}'
    output = REWOOAgent({"thinking": thinking(plan)}, {"search": search}).graph.invoke(
        {"task": "?"}
    )
    assert [result["status"] for result in output["results"].values()] == ["failed", "ok"]
    assert [change["tool"] for change in output["changes"]] == ["search"]


@pytest.mark.parametrize("tool", [partial(search, limit=1), lambda **params: search(**params)])
def test_any_callable_is_a_tool(tool):
    output = REWOOAgent({"thinking": thinking()}, {"search": tool}).graph.invoke({"task": "?"})
    assert output["results"]["E2"]["value"] == "Ada has retired."


def test_overrides_fill_their_placeholders_and_keep_other_braces():
    system = 'Write PARAMS: {"a": {"b": "{name}"}}'
    overrides = {
        "WorkerPlan": {"system": system, "user": "{task} with {tools}, as {{name}}"},
        "WorkerIntegrate": {"user": "T={task} P={plan} R={results}"},
    }
    model = thinking()
    REWOOAgent(
        {"thinking": model}, {"search": search}, "solver", "prompts", "Be brief.", overrides
    ).run("News {x}")
    planning, integrating = model.calls
    assert [message.type for message in planning.messages] == ["system", "human"]
    assert planning.messages[0].text == f"{system}\nBe brief."
    assert planning.question.startswith("News {x} with search[query")
    assert planning.question.endswith("as {name}")
    assert integrating.question.startswith("T=News {x} P=Plan: Find the head of Acme")
    assert "Ada has retired." in integrating.question.partition("R=")[2]


def test_prompt_files_yield_to_overrides_and_the_planner_still_sees_the_tools(tmp_path):
    for step, part in [("WorkerPlan", "system"), ("WorkerIntegrate", "system")]:
        (tmp_path / "REWOOAgent" / step).mkdir(parents=True)
        (tmp_path / "REWOOAgent" / step / f"{part}.md").write_text(f"File of {step}.\n")
    model = thinking()
    overrides = {"WorkerIntegrate": {"system": "Mine."}}
    Recording(
        {"thinking": model}, {"search": search}, prompt_dir=tmp_path, prompt_overrides=overrides
    ).run("What is new?")
    assert model.calls[0].messages[0].text == "File of WorkerPlan."
    assert "Searches the news." in model.calls[0].question
    assert model.calls[1].messages[0].text.startswith("Mine.")


def test_each_roles_settings_reach_its_provider_which_is_set_up_at_first_use(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    agent = REWOOAgent(
        {
            "thinking": {"provider": "OpenAI", "model": "big", "temperature": 0.3},
            "solver": {"provider": "openai", "model_name": "small", "temperature": 0},
        }
    )
    replies, seen = [MISSING, "chat", "It is chat."], []

    def reply(request):
        seen.append((request["model"], request["temperature"]))
        return replies.pop(0)

    with OpenAIStandIn(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert list(agent.stream("Translate cat.")) == ["It is chat."]
    assert seen == [("big", 0.3), ("small", 0), ("big", 0.3)]


def test_the_hooks_hear_of_the_start_the_answer_and_an_error():
    agent = REWOOAgent({"thinking": thinking("No tools are needed.")})
    agent.on_start, agent.on_finish, agent.on_error = Mock(), Mock(), Mock()
    agent.run("First")
    with pytest.raises(ModelError) as raised:
        agent.run("Second")
    assert agent.on_start.call_count == 2
    agent.on_finish.assert_called_once_with("She has retired.")
    agent.on_error.assert_called_once_with(raised.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"llm_configs": {"solver": {}}}, "thinking"),
        ({"llm_configs": {"thinking": {"provider": "openai"}}}, "model_name"),
        ({"llm_configs": {"thinking": "gpt-4o"}}, "needs a dict"),
        ({"tools": [search]}, "dict of names"),
        ({"tools": {"search": "text"}}, "plain function"),
        ({"prompt_overrides": {"Plan": {}}}, "WorkerIntegrate, WorkerPlan"),
        ({"prompt_overrides": {"WorkerPlan": "text"}}, "system"),
        ({"prompt_overrides": {"WorkerPlan": {"user": "{goal}"}}}, "'goal'"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ConfigError, match=message):
        REWOOAgent(**{"llm_configs": {"thinking": thinking()}} | arguments)


def test_a_missing_prompt_folder_is_named(tmp_path):
    with pytest.warns(UserWarning, match="typo"):
        REWOOAgent({"thinking": thinking()}, prompt_dir=tmp_path / "typo")
