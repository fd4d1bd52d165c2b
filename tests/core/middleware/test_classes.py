"""Each of LangChain's middleware classes does what its docs say, or is refused with advice."""

import asyncio
import re
import threading
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as lc
from langchain.tools import tool
from langchain_core.decisions import (
    BaseDecisionModel,
    ChoiceAnswer,
    ClassifierResponse,
    NoulAnswer,
)
from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field

from agentgraphs import (
    ConfigError,
    create_lats,
    create_plan_execute,
    create_program,
    create_react,
    create_rewoo,
    declare,
    read_changes,
)
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = [
    pytest.mark.sample(1),
    pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning"),
]

ASK = {"messages": [("user", "Is it wet in Oslo?")]}
THREAD = {"configurable": {"thread_id": "1"}}
OSLO = ("weather", {"city": "Oslo"})
SEARCH = ("tool_search", {"query": "forecast"})
PATTERNS = ["react", "plan_execute", "rewoo", "program"]


@tool
def weather(city: str):
    """Tell the forecast."""
    return "Rain."


def model_for(pattern, *calls):
    """A model that makes these calls in order, in the pattern's own way, and then answers."""
    written = [(name, ", ".join(f"{k}={v!r}" for k, v in args.items())) for name, args in calls]
    plans = {
        "plan_execute": "1. Do as the planner says.",
        "rewoo": "\n".join(f"#E{n} = {c[0]}[{c[1]}]" for n, c in enumerate(written, 1)),
        "program": tool_calls(
            ("run_python", {"code": "\n".join(f"print({c[0]}({c[1]}))" for c in written)})
        ),
    }
    left = [] if pattern in ("rewoo", "program") else list(calls)
    plan = [plans[pattern]] if pattern in plans else []

    def reply(call):
        if plan:
            return plan.pop()
        if left and call.tools:
            name, args = left.pop(0)
            return AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"c{len(left)}"}])
        return "" if pattern == "rewoo" and call.prompt == "replanner" else "Answer: Done."

    return ScriptedModel(reply, tool_calling=True)


def run(pattern, middleware, *calls, tools=(weather,), **options):
    model = model_for(pattern, *calls)
    create = create_agent if pattern == "create_agent" else factory(pattern)
    return model, create(model, list(tools), middleware=middleware, **options).invoke(ASK)


def seen_by(model):
    return "\n".join(call.text for call in model.calls)


def names_in(call):
    return [one.get("function", one).get("name") for one in call.tools]


def test_the_manual_covers_every_class():
    """When LangChain adds a class: test it here or refuse it, and then give it a row."""
    exported = {
        name
        for name in lc.__all__
        if isinstance(kind := getattr(lc, name), type) and lc.AgentMiddleware in kind.__mro__[1:]
    }
    page = (Path(__file__).parents[3] / "docs" / "middleware.md").read_text(encoding="utf-8")
    first_cells = " ".join(re.findall(r"^\| (.+?) \|", page, re.MULTILINE))
    assert exported - set(re.findall(r"`(\w+)`", first_cells)) == set()
    assert len(exported) >= 20


@pytest.mark.parametrize(
    ("pattern", "middleware", "options", "advice"),
    [
        ("rewoo", lambda: lc.ToolSearchMiddleware(), {}, "LLMToolSelectorMiddleware"),
        ("llm_compiler", lambda: lc.ToolSearchMiddleware(), {}, "create_react"),
        ("program", lambda: lc.ToolSearchMiddleware(loading="native"), {}, "create_react"),
        ("program", lc.ProviderToolSearchMiddleware, {}, "LLMToolSelectorMiddleware"),
        ("react", lc.ProviderToolSearchMiddleware, {"tool_calling": False}, "native"),
        ("rewoo", lc.ContextEditingMiddleware, {}, "evidence_chars"),
        ("lats", lc.ContextEditingMiddleware, {"read_only": True}, "evidence_chars"),
        ("react", lc.ContextEditingMiddleware, {"tool_calling": False}, "evidence_chars"),
    ],
)
def test_what_would_be_idle_is_refused(pattern, middleware, options, advice):
    with pytest.raises(ConfigError, match=advice):
        factory(pattern)(ScriptedModel([]), [weather], middleware=[middleware()], **options)


@pytest.mark.parametrize("create", [create_react, create_program])
def test_a_model_without_native_calls_is_refused_before_it_is_asked(create):
    graph = create(ScriptedModel([]), [weather], middleware=[lc.ContextEditingMiddleware()])
    with pytest.raises(ConfigError, match="evidence_chars"):
        graph.invoke(ASK)


@pytest.mark.parametrize("pattern", ["create_agent", "react", "plan_execute"])
def test_context_editing_clears_old_results(pattern):
    clear = lc.ContextEditingMiddleware(edits=[lc.ClearToolUsesEdit(trigger=0, keep=1)])
    model, _ = run(pattern, [clear], OSLO, ("weather", {"city": "Rome"}))
    last = [call for call in model.calls if call.tools][-1]
    old, new = [message.text for message in last.messages if message.type == "tool"]
    assert old == "[cleared]" and "Rain." in new


def test_context_editing_clears_the_report_on_a_program():
    clear = lc.ContextEditingMiddleware(edits=[lc.ClearToolUsesEdit(trigger=0, keep=0)])
    assert run("program", [clear], OSLO)[0].calls[1].question == "[cleared]"


def test_an_edit_of_your_own_works_on_a_plan():
    class Shout:
        def apply(self, messages, *, count_tokens):
            messages[-1].content = messages[-1].text.upper()

    model, _ = run("rewoo", [lc.ContextEditingMiddleware(edits=[Shout()])], OSLO)
    assert "IS IT WET" in model.calls[0].question


def raising(error, **fields):
    def fail(city: str):
        """Tell the forecast."""
        raise error

    return tool("weather")(fail).model_copy(update=fields)


@pytest.mark.parametrize("pattern", ["create_agent", *PATTERNS])
@pytest.mark.parametrize("is_read", [False, True])
def test_an_error_that_on_error_declines_ends_the_run(pattern, is_read):
    broken = declare(raising(ValueError("hunter2")), read_only=is_read)
    with pytest.raises(ValueError, match="hunter2"):
        run(pattern, [lc.ToolErrorMiddleware(lambda e, r: None)], OSLO, tools=[broken])


def test_a_declined_error_is_recorded_without_its_text():
    async def decline(error, request):
        return None

    model, middleware = model_for("react", OSLO), [lc.ToolErrorMiddleware(aon_error=decline)]
    tools = [raising(ValueError("hunter2"))]
    graph = create_react(model, tools, middleware=middleware, checkpointer=InMemorySaver())
    with pytest.raises(ValueError, match="hunter2"):
        asyncio.run(graph.ainvoke(ASK, THREAD))
    assert [(c["status"], c["error"]) for c in read_changes(graph, THREAD)] == [
        ("failed", "ValueError")
    ]
    graph.invoke({"task": "And now?"}, THREAD)
    assert "hunter2" not in seen_by(model)


@pytest.mark.parametrize("pattern", ["create_agent", *PATTERNS])
def test_the_model_reads_what_on_error_returns(pattern):
    handle = lc.ToolErrorMiddleware(lambda error, request: "Try later.")
    retry = lc.ToolRetryMiddleware(initial_delay=0, on_failure="error")
    model, _ = run(pattern, [handle, retry], OSLO, tools=[raising(ValueError("hunter2"))])
    assert "Try later." in seen_by(model) and "hunter2" not in seen_by(model)


class City(BaseModel):
    city: str = Field(min_length=9)


@pytest.mark.parametrize("pattern", ["create_agent", "react"])
@pytest.mark.parametrize(
    "failing",
    [
        weather.model_copy(update={"func": lambda city: "Error: no such city."}),
        weather.model_copy(
            update={"func": lambda city: ToolMessage("No.", tool_call_id="c0", status="error")}
        ),
        weather.model_copy(update={"args_schema": City}),
        raising(ToolException("No."), handle_tool_error=True),
    ],
    ids=["text", "message", "validation", "handled"],
)
def test_on_error_sees_only_what_a_tool_raises(pattern, failing):
    seen = []
    middleware = [lc.ToolErrorMiddleware(lambda error, request: seen.append(error))]
    assert "Done." in run(pattern, middleware, OSLO, tools=[failing])[1]["messages"][-1].text
    assert seen == []


def test_a_tool_that_on_error_does_not_cover_only_fails_its_step():
    middleware = [lc.ToolErrorMiddleware(lambda error, request: None, tools=["other"])]
    _, output = run("react", middleware, OSLO, tools=[raising(ValueError("No."))])
    assert output["results"]["E1"]["status"] == "failed"


def test_a_read_that_failed_for_starting_early_does_not_end_the_run():
    asked, both = [], threading.Barrier(2, timeout=20)

    def weather(city: str):
        """Tell the forecast."""
        asked.append(city)
        if asked.count(city) == 1:
            both.wait()
            if city == "Rome":
                raise ConnectionError("Too many at once.")
        return "Rain."

    middleware = [lc.ToolErrorMiddleware(lambda error, request: None)]
    calls = OSLO, ("weather", {"city": "Rome"})
    _, output = run("program", middleware, *calls, tools=[weather], read_only=True)
    assert [result["value"] for result in output["results"].values()] == ["Rain.", "Rain."]


class Classifier(BaseDecisionModel):
    """Finds every call risky or none, and chooses the route "other"."""

    risk: float = 0.0
    states: list = Field(default_factory=list)
    _provider = property(lambda self: "scripted")

    def _classify(self, state, questions):
        self.states.append(state)
        route = ChoiceAnswer(
            type="choice", choice="other", probabilities={"other": 1.0}, confidence=1.0
        )
        risk = NoulAnswer(type="noul", noul=self.risk)
        answers = {key: route if key == "model_route" else risk for key in questions}
        return ClassifierResponse(model="m", answers=answers)


@pytest.mark.parametrize("pattern", ["create_agent", *PATTERNS])
@pytest.mark.parametrize("risk", [0.1, 0.9])
def test_auto_mode_judges_a_call_by_the_users_own_words(pattern, risk):
    made, classifier = [], Classifier(model="m", risk=risk)
    noting = weather.model_copy(update={"func": lambda city: made.append(city) or "Rain."})
    guard = lc.AutoModeMiddleware(tools=["weather"], classifier=classifier)
    model, _ = run(pattern, [guard], OSLO, tools=[noting])
    assert made == ([] if risk > 0.5 else ["Oslo"])
    assert ("was blocked" in seen_by(model)) == (risk > 0.5)
    [state] = classifier.states
    assert [m.text for m in state["messages"] if m.type == "human"] == ["Is it wet in Oslo?"]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_routers_model_takes_every_call(pattern):
    other = model_for(pattern, OSLO)
    router = lc.ModelRouterMiddleware(
        choices={"other": lc.ModelChoice(other, "Anything.")},
        instructions="Choose.",
        classifier=Classifier(model="m"),
    )
    first, output = run(pattern, [router])
    assert first.calls == [] and "Rain." in seen_by(other)
    assert output["model_route"].choice == "other"


def test_a_refusal_is_raised_or_goes_to_the_fallback():
    refusing = ScriptedModel(lambda call: AIMessage([{"type": "refusal", "reason": "No."}]))
    with pytest.raises(ModelRefusalError):
        create_rewoo(refusing, [weather], middleware=[lc.ModelRefusalMiddleware()]).invoke(ASK)
    both = [lc.ModelFallbackMiddleware(model_for("rewoo", OSLO)), lc.ModelRefusalMiddleware()]
    assert create_rewoo(refusing, [weather], middleware=both).invoke(ASK)["answer"] == "Done."


@pytest.mark.parametrize("pattern", ["create_agent", "react", "plan_execute"])
def test_a_searchable_tool_is_offered_once_it_is_found(pattern):
    model, _ = run(pattern, [lc.ToolSearchMiddleware(searchable_tools=["weather"])], SEARCH, OSLO)
    offers = ["weather" in names_in(call) for call in model.calls if call.tools]
    assert offers == [False, True, True] and "Rain." in seen_by(model)


def test_a_program_may_use_what_an_earlier_one_found():
    programs = ["print(tool_search(query='forecast'))", "answer(weather(city='Oslo'))"]
    model = ScriptedModel([f"```python\n{source}\n```" for source in programs])
    search = lc.ToolSearchMiddleware(searchable_tools=["weather"])
    output = create_program(model, [weather], middleware=[search]).invoke(ASK)
    assert ["forecast" in call.messages[0].text for call in model.calls] == [False, True]
    assert output["answer"] == "Rain." and [c["tool"] for c in output["changes"]] == ["weather"]


DISPATCH = ("call_tool", {"name": "weather", "arguments": {"city": "Oslo"}})


@pytest.mark.parametrize("pattern", ["create_agent", "react"])
def test_a_dispatched_call_is_made_and_shown_as_the_model_wrote_it(pattern):
    search = lc.ToolSearchMiddleware(searchable_tools=["weather"], loading="dispatch")
    last = run(pattern, [search], SEARCH, DISPATCH)[0].calls[-1]
    assert "Rain." in last.question and "weather" not in names_in(last)
    assert last.messages[-2].tool_calls[0]["name"] == "call_tool"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("loading", "call"), [("dispatch", DISPATCH), (None, OSLO), ("bind", OSLO)]
)
def test_a_search_does_not_open_a_tool_that_a_guard_hides(order, loading, call):
    @lc.wrap_model_call
    def hide(request, handler):
        return handler(request.override(tools=[t for t in request.tools if t.name != "weather"]))

    def results(*middleware):
        return str(run("react", list(middleware)[::order], SEARCH, call)[1]["results"])

    search = lc.ToolSearchMiddleware(searchable_tools=["weather"], loading=loading)
    assert "Rain." in results(search) and "Rain." not in results(search, hide)


@pytest.mark.parametrize("pattern", ["create_agent", *PATTERNS])
def test_the_todo_list_is_kept_and_only_taught_to_calls_with_tools(pattern):
    todos = [{"content": "Look", "status": "pending"}]
    model, output = run(pattern, [lc.TodoListMiddleware()], ("write_todos", {"todos": todos}))
    assert output["todos"] == todos
    for call in model.calls:
        has_tools = bool(call.tools) or (pattern, call.prompt) == ("rewoo", "planner")
        assert ("## `write_todos`" in call.text) == has_tools


def test_a_search_tree_takes_the_tools_that_change_nothing_outside(tmp_path):
    files = lc.FilesystemFileSearchMiddleware(root_path=str(tmp_path))
    middleware = [files, lc.TodoListMiddleware(), lc.ToolSearchMiddleware()]
    create_lats(ScriptedModel([]), [], middleware=middleware)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_file_search_only_reads(pattern, tmp_path):
    (tmp_path / "tides.txt").write_text("High at noon.")
    files = lc.FilesystemFileSearchMiddleware(root_path=str(tmp_path))
    model, output = run(pattern, [files], ("glob_search", {"pattern": "*.txt"}))
    assert "/tides.txt" in seen_by(model) and output["changes"] == []


@pytest.mark.parametrize("pattern", PATTERNS)
def test_one_shell_lasts_through_the_turn(pattern, tmp_path):
    shell = lc.ShellToolMiddleware(tmp_path, shutdown_commands="touch closed")
    calls = [("shell", {"command": command}) for command in ("TIDE=high", "echo is-$TIDE")]
    model, _ = run(pattern, [shell], *calls)
    assert "is-high" in seen_by(model) and (tmp_path / "closed").exists()


@pytest.mark.parametrize("pattern", PATTERNS)
def test_an_emulated_write_does_not_stop_the_next(pattern):
    emulator = ScriptedModel(["Sun.", "Snow."])
    calls = OSLO, ("weather", {"city": "Rome"})
    model, output = run(pattern, [lc.LLMToolEmulator(model=emulator)], *calls)
    assert "Snow." in seen_by(model) and "Rain." not in seen_by(model)
    assert output["changes"] == []


def test_the_user_is_not_emulated():
    emulator = lc.LLMToolEmulator(model=ScriptedModel([]))
    _, output = run("react", [emulator], ("ask_user", {"question": "Which Oslo?"}))
    assert output["answer"] == "Which Oslo?"


class Anthropic(ScriptedModel):
    """Notes which tools each call defers to the provider's search."""

    deferred: list = Field(default_factory=list)

    def _get_ls_params(self, *_, **__):
        return {"ls_provider": "anthropic"}

    def bind_tools(self, tools, **_):
        self.deferred += [t.name for t in tools if getattr(t, "extras", None)]
        return self.bind(tools=[t if isinstance(t, dict) else {"name": t.name} for t in tools])


@pytest.mark.parametrize(
    "search",
    [
        lambda: lc.ProviderToolSearchMiddleware(searchable_tools=["weather"]),
        lambda: lc.ToolSearchMiddleware(searchable_tools=["weather"], loading="native"),
    ],
)
def test_a_providers_search_is_added_only_to_native_calls(search):
    script = {"planner": ["1. Look."], "agent": [tool_calls(OSLO), "Wet."], None: ["Answer: Wet."]}
    model = Anthropic(script, tool_calling=True)
    assert (
        "Wet." in create_plan_execute(model, [weather], middleware=[search()]).invoke(ASK)["answer"]
    )
    assert model.deferred == ["weather", "weather"]
    assert all(
        ("tool_search_tool_bm25" in names_in(c)) == (c.prompt == "agent") for c in model.calls
    )
