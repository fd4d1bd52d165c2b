"""The record of writes, and the rules that rest on it, through each way of running tools."""

import asyncio
import smtplib
import subprocess
import threading
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, TypedDict

import pytest
import requests
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt

from agentgraphs import (
    Budget,
    ConfigError,
    ConflictError,
    aread_changes,
    create_lats,
    create_plan_execute,
    create_program,
    create_react,
    create_reflexion,
    create_rewoo,
    declare,
    read_changes,
)
from agentgraphs.core.runtime import ledger
from agentgraphs.core.tool import writes
from agentgraphs.core.toolbox import make_toolbox, reads_in
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls

pytestmark = pytest.mark.sample(2)

TASK = {"task": "Refund Kim, and tell her."}
APPROVE = Command(resume={"type": "approve"})
CALLS = [("refund", {"amount": 90}), ("mail", {"text": "Refunded"})]


class Desk:
    """Every pattern is scripted to refund and then mail, and to give up after any trouble."""

    def __init__(self, name):
        self.name, self.made, self.on_refund = name, [], lambda: "RCPT-1"
        self.model = ScriptedModel(self.reply, tool_calling=True)

    def refund(self, amount: int):
        self.made.append(f"refund {amount}")
        return self.on_refund()

    def mail(self, text: str):
        self.made.append("mail")
        return "Sent."

    def reply(self, call):
        if "Refund Kim" in call.question and "Wait." not in call.text:
            match call.prompt, self.name:
                case "planner", "program":
                    return tool_calls(
                        ("run_python", {"code": "refund(90)\nmail('Refunded')\nanswer('ok')"})
                    )
                case "planner", "plan_execute" | "babyagi":
                    return "1. Pay her.\n2. Write to her."
                case "planner", _:
                    return "#E1 = refund[90]\n#E2 = mail[Refunded]"
                case "agent", "react" if call.messages[-1].type != "tool":
                    return tool_calls(*CALLS)
        if call.prompt == "agent" and call.messages[-1].type != "tool" and "this step" in call.text:
            return tool_calls(CALLS["Write to her" in call.question.rpartition("this step")[2]])
        if call.prompt == "replan" and self.name in ("babyagi", "adaptive"):
            return "None" if self.name == "babyagi" else "Nothing left"
        return "" if (call.prompt, self.name) == ("planner", "rewoo") else "Answer: ok"

    def build(self, **options):
        own = {"replan": "never"} if self.name == "plan_execute" else {}
        options = {"checkpointer": InMemorySaver(), **own, **options}
        return factory(self.name)(self.model, [self.refund, self.mail], **options)


QUICK = ["program", "react", "rewoo"]
OTHERS = ["llm_compiler", "adaptive", "hugginggpt", "plan_execute", "babyagi"]


@pytest.fixture(params=[*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)])
def desk(request):
    return Desk(request.param)


def raising(error):
    def fail():
        raise error

    return fail


def http_error(status):
    response = requests.Response()
    response.status_code = status
    return requests.HTTPError("https://user:hunter2@bank", response=response)


def statuses(changes):
    return [(change["tool"], change["status"]) for change in changes]


@pytest.mark.parametrize("saved", [True, False])
def test_the_output_lists_the_turns_writes(desk, invoke, thread, saved):
    graph = desk.build(checkpointer=InMemorySaver() if saved else None)
    refund, mail = invoke(graph, TASK, thread)["changes"]
    expected = {"tool": "refund", "args": {"amount": 90}, "status": "ok", "value": "RCPT-1"}
    assert refund.items() >= (expected | {"error": None, "decision": None}).items()
    assert refund.keys() == {*expected, "id", "turn", "error", "started", "decision"}
    assert refund["turn"] == mail["turn"] and refund["id"] != mail["id"]
    if saved:
        assert read_changes(graph, thread) == [refund, mail]
        assert asyncio.run(aread_changes(graph, thread)) == [refund, mail]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (raising(ValueError("No such order.")), "failed"),
        (raising(http_error(404)), "failed"),
        (lambda: "Error: no such order", "failed"),
        (lambda: {"error": "No such order."}, "failed"),
        (raising(TimeoutError()), "unknown"),
        (raising(requests.ConnectionError()), "unknown"),
        (raising(http_error(502)), "unknown"),
        (raising(urllib.error.HTTPError("", 504, "", None, None)), "unknown"),
        (raising(urllib.error.URLError(TimeoutError())), "unknown"),
        (raising(smtplib.SMTPServerDisconnected()), "unknown"),
        (raising(subprocess.TimeoutExpired("pay", 1)), "unknown"),
        (raising(ExceptionGroup("", [http_error(504)])), "unknown"),
        (object, "unknown"),
    ],
)
def test_nothing_is_written_after_a_write_that_went_wrong(desk, thread, caplog, ending, status):
    desk.on_refund = ending
    output = desk.build().invoke(TASK, thread)
    assert (desk.made, statuses(output["changes"])) == (["refund 90"], [("refund", status)])
    assert "A call of refund" in caplog.text
    assert ("may have been made" in desk.model.calls[-1].text) == (status == "unknown")


@pytest.mark.parametrize(
    ("decision", "made", "status"),
    [
        ({"type": "reject"}, [], "rejected"),
        ({"type": "respond", "message": "No."}, [], "rejected"),
        ({"type": "edit", "edited_action": {"args": {"amount": 40}}}, ["refund 40"], "ok"),
    ],
)
def test_nor_after_one_that_a_person_changed(desk, invoke, thread, decision, made, status):
    graph = desk.build(approve_tools=["refund"])
    invoke(graph, TASK, thread)
    [change] = invoke(graph, Command(resume=decision | {"by": "sue"}), thread)["changes"]
    assert (desk.made, change["status"], change["decision"]["by"]) == (made, status, "sue")


@pytest.mark.parametrize(("amount", "made"), [("90", ["refund 90"]), ('"ninety"', [])])
def test_a_nested_patterns_failed_write_fails_the_step_that_called_it(amount, made):
    desk = Desk("rewoo")
    desk.on_refund = raising(ValueError("No such order."))
    inner = ScriptedModel([f"#E1 = refund[{amount}]", "", "All done!"])
    model = ScriptedModel(["#E1 = clerk[Refund her]\n#E2 = mail[Refunded]", "", "Sorry."])
    clerk = create_rewoo(inner, [desk.refund], name="clerk")
    output = create_rewoo(model, [clerk, desk.mail]).invoke(TASK)
    assert (desk.made, len(output["changes"])) == (made, len(made))
    assert [result["status"] for result in output["results"].values()] == ["failed", "skipped"]


def test_a_long_turn_is_read_back_whole_at_a_resume(thread):
    desk = Desk("program")
    graph = desk.build(approve_tools=["mail"])
    graph.invoke(
        {"task": "Go.", "saved_plan": "[refund(n) for n in range(25)]\nanswer(mail('a'))"}, thread
    )
    assert len(graph.invoke(APPROVE, thread)["changes"]) == len(desk.made) == 26


def test_an_unexpected_exception_reaches_only_the_log(desk, thread, caplog):
    desk.on_refund = raising(http_error(403))
    output = desk.build().invoke(TASK, thread)
    assert output["changes"][0]["error"] == "HTTPError (HTTP 403)"
    assert "hunter2" not in str([output, desk.model.calls]) and "hunter2" in caplog.text


def test_a_rewind_to_any_checkpoint_repeats_nothing(desk, thread):
    graph = desk.build()
    changes = graph.invoke(TASK, thread)["changes"]
    for past in [*graph.get_state_history(thread)]:
        assert graph.invoke(None, past.config)["changes"] == changes
    assert desk.made == ["refund 90", "mail"]


def test_an_approval_after_a_rewind_does_not_repeat_what_the_other_branch_made(thread):
    desk = Desk("react")
    model = ScriptedModel(
        lambda call: "Done." if "RCPT-1" in call.text else tool_calls(CALLS[0]), tool_calling=True
    )
    graph = create_react(
        model, [desk.refund], approve_tools=["refund"], checkpointer=InMemorySaver()
    )
    graph.invoke(TASK, thread)
    before = graph.get_state(thread).config
    graph.invoke(Command(resume={"type": "reject"}), thread)
    graph.invoke(APPROVE, thread)
    assert "__interrupt__" not in graph.invoke(None, before)
    assert desk.made == ["refund 90"]


def test_a_task_that_is_sent_again_before_its_turn_has_ended_repeats_nothing(desk, thread):
    graph = desk.build(approve_tools=["mail"])
    for _ in range(2):
        assert "__interrupt__" in graph.invoke(TASK, thread)
    graph.invoke(APPROVE, thread)
    assert desk.made == ["refund 90", "mail"]


def test_the_same_task_in_a_later_turn_is_a_new_job(desk, thread):
    graph = desk.build()
    for _ in range(2):
        assert len(graph.invoke(TASK, thread)["changes"]) == 2
    assert len(desk.made) == len(read_changes(graph, thread)) == 4


def test_so_it_is_for_a_pattern_that_is_a_node_of_another_graph(thread):
    desk, outer = Desk("rewoo"), StateGraph(MessagesState)
    outer.add_node("agent", desk.build(checkpointer=None)).add_edge(START, "agent")
    graph = outer.compile(InMemorySaver())
    for _ in range(2):
        graph.invoke({"messages": [TASK["task"]]}, thread)
    for past in [*graph.get_state_history(thread)]:
        graph.invoke(None, past.config)
    assert len(desk.made) == len(read_changes(graph, thread)) == 4


class Job(TypedDict, total=False):
    task: str
    note: str


def as_node(node, **options):
    builder = StateGraph(Job).add_node("agent", node, **options)
    return builder.add_edge(START, "agent").compile(InMemorySaver())


def test_an_update_of_the_outer_graphs_state_repeats_nothing(invoke, thread):
    desk = Desk("rewoo")
    graph = as_node(desk.build(checkpointer=None, approve_tools=["mail"]))
    invoke(graph, TASK, thread)
    graph.update_state(thread, {"note": "Seen."})
    invoke(graph, None, thread)
    invoke(graph, APPROVE, thread)
    assert desk.made == ["refund 90", "mail"]
    invoke(graph, TASK, thread)
    assert desk.made == ["refund 90", "mail", "refund 90"]


@pytest.mark.parametrize(("tasks", "errors"), [(1, 1), (2, 0)], ids=["retried", "meant twice"])
def test_a_node_that_is_retried_repeats_nothing(thread, tasks, errors):
    desk, left = Desk("rewoo"), [ConnectionError()] * errors
    agent = desk.build(checkpointer=None)

    def node(state):
        for _ in range(tasks):
            agent.invoke(TASK)
        if left:
            raise left.pop()

    as_node(node, retry_policy=RetryPolicy(initial_interval=0, jitter=False)).invoke(TASK, thread)
    assert (desk.made, left) == (["refund 90", "mail"] * tasks, [])


@pytest.mark.parametrize(
    "reply",
    [
        tool_calls(("refund_order", {"amount": 90}), CALLS[1]),
        AIMessage(
            "",
            tool_calls=tool_calls(CALLS[1]).tool_calls,
            invalid_tool_calls=[{"name": "refund", "args": "{90", "id": "a"}],
        ),
    ],
    ids=["unknown tool", "broken JSON"],
)
def test_nothing_is_written_after_a_call_that_cannot_be_understood(reply):
    desk = Desk("react")
    create_react(
        ScriptedModel([reply, "Sorry."], tool_calling=True), [desk.refund, desk.mail]
    ).invoke(TASK)
    assert desk.made == []


def test_nor_after_one_that_middleware_answered_itself(desk, thread):
    @wrap_tool_call
    def block(request, handler):
        if request.tool_call["name"] == "refund":
            return ToolMessage("Blocked.", tool_call_id=request.tool_call["id"])
        return handler(request)

    desk.build(middleware=[block]).invoke(TASK, thread)
    assert desk.made == []


@pytest.mark.parametrize("again", ["Decimal('10.50')", "'10.5'"])
def test_equal_amounts_are_a_repeat_however_they_are_written(again):
    paid = []

    def pay(amount: Decimal):
        paid.append(amount)

    sources = ["pay(10.5)", f"from decimal import Decimal\npay({again})", "answer(1)"]
    create_program(ScriptedModel([f"```python\n{one}\n```" for one in sources]), [pay]).invoke(TASK)
    assert paid == [Decimal("10.5")]


def test_a_step_of_another_librarys_agent_is_one_write(thread):
    made = []

    def agent(task):
        made.append("refund")
        raise SystemExit

    model = ScriptedModel(["1. Refund her.\n2. Tell her.", "Unsure."])
    options = {"executors": RunnableLambda(agent), "replan": "never"}
    graph = create_plan_execute(model, checkpointer=InMemorySaver(), **options)
    with pytest.raises(SystemExit):
        graph.invoke(TASK, thread)
    output = graph.invoke(None, thread)
    assert (made, statuses(output["changes"])) == (["refund"], [("executor", "unknown")])


def test_the_next_turn_also_waits_for_a_write_that_timed_out(thread):
    desk = Desk("program")
    desk.on_refund = lambda: threading.Event().wait(0.8) or desk.made.append("landed")
    graph = desk.build(budget=Budget(step_seconds=0.3))
    for source in ("answer(refund(1))", "answer(mail('Sorry'))"):
        graph.invoke({"task": "Go.", "saved_plan": source}, thread)
    assert desk.made == ["refund 1", "landed", "mail"]


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_later_turns_are_told_of_an_abandoned_turns_writes(desk, thread, durability):
    graph = desk.build(approve_tools=["mail"])
    paused = graph.invoke(TASK, thread, durability=durability)
    assert paused["changes"] == read_changes(graph, thread)
    assert statuses(read_changes(graph, thread)) == [("refund", "ok")]
    for text in ("Wait.", "Was she paid?"):
        first = len(desk.model.calls)
        assert graph.invoke({"task": text}, thread)["changes"] == []
        assert "RCPT-1" in desk.model.calls[first].text


@pytest.mark.slow
def test_a_long_job_is_told_in_limited_room_and_hidden_from_a_guarded_planner(thread):
    desk = Desk("program")
    graph = desk.build()
    graph.invoke(
        {"task": "Go.", "saved_plan": "answer(len([refund(n) for n in range(400)]))"}, thread
    )
    graph.invoke({"task": "And?"}, thread)
    told = desk.model.calls[-1].question
    assert '"amount": 399' in told and " calls)" in told and len(told) < 14_000
    desk.build(checkpointer=graph.checkpointer, untrusted=["refund"]).invoke(
        {"task": "So?"}, thread
    )
    told = desk.model.calls[-1].question
    assert "refund was made (400 calls)" in told and "RCPT" not in told


@pytest.mark.parametrize("late", [False, True], ids=["together", "during the call"])
def test_of_two_callers_one_writes_and_the_other_is_told(desk, thread, monkeypatch, late):
    monkeypatch.setattr(ledger, "HEARTBEAT_SECONDS", 0.01)
    graph, running, refused = (
        desk.build(approve_tools=["refund"]),
        *(threading.Event() for _ in "ab"),
    )
    desk.on_refund = lambda: running.set() or refused.wait(20)
    [pause] = graph.invoke(TASK, thread)["__interrupt__"]

    def resume(waits):
        running.wait(20 * waits)
        try:
            return graph.invoke(Command(resume={pause.id: {"type": "approve"}}), thread)["answer"]
        except ConflictError:
            refused.set()

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(resume, [False, late]))
    assert (answers.count(None), desk.made) == (1, ["refund 90", "mail"])


@pytest.mark.parametrize("harmless", [None, "safe_to_repeat", "call id"])
def test_a_cancelled_write_is_unknown_and_made_again_only_if_that_is_harmless(thread, harmless):
    calls, waiting = [], asyncio.Event()

    async def plain():
        calls.append("call")
        waiting.set()
        await asyncio.sleep(30 if len(calls) == 1 else 0)

    async def keyed(call_id: Annotated[str, InjectedToolCallId]):
        ids.add(call_id)
        await plain()

    ids, chosen = set(), keyed if harmless == "call id" else plain
    model = ScriptedModel([f"#E1 = {chosen.__name__}[]", "Answer: ok"])
    tools = [declare(chosen, safe_to_repeat=harmless == "safe_to_repeat")]
    graph = create_rewoo(model, tools, checkpointer=InMemorySaver())

    async def main():
        running = asyncio.create_task(graph.ainvoke(TASK, thread))
        await waiting.wait()
        running.cancel()
        await asyncio.wait([running])
        assert [change["status"] for change in read_changes(graph, thread)] == ["unknown"]
        return await graph.ainvoke(None, thread)

    [change] = asyncio.run(main())["changes"]
    assert (len(calls), change["status"]) == ((2, "ok") if harmless else (1, "unknown"))
    assert len(ids) == (harmless == "call id")


def test_a_tool_that_pauses_the_run_itself_is_called_again(desk, thread):
    desk.on_refund = lambda: interrupt("Which card?")
    graph = desk.build()
    graph.invoke(TASK, thread)
    assert statuses(read_changes(graph, thread)) == [("refund", "unknown")]
    refund, _ = graph.invoke(Command(resume="Visa"), thread)["changes"]
    assert (refund["status"], refund["value"]) == ("ok", "Visa")


@pytest.mark.parametrize("ends", [True, False])
def test_a_write_that_timed_out_never_lands_after_a_later_one(thread, monkeypatch, ends):
    monkeypatch.setattr(writes, "GRACE_SECONDS", 10 if ends else 0.1)
    desk, released = Desk("program"), threading.Event()
    desk.on_refund = lambda: released.wait(0.6 if ends else 10) or desk.made.append("landed")
    source = "try:\n    refund(1)\nexcept TimeoutError:\n    answer(mail('Sorry'))"
    desk.build(budget=Budget(step_seconds=0.3)).invoke(
        {"task": "Go.", "saved_plan": source}, thread
    )
    assert desk.made == (["refund 1", "landed", "mail"] if ends else ["refund 1"])
    released.set()


@pytest.mark.parametrize(
    ("error", "gated", "tries"),
    [(TimeoutError(), False, 1), (ValueError(), True, 1), (RuntimeError("hunter2"), False, 3)],
)
def test_middleware_retries_only_a_refused_write_that_needed_no_approval(
    thread, error, gated, tries
):
    desk, retry = Desk("rewoo"), ToolRetryMiddleware(initial_delay=0)
    desk.on_refund = raising(error)
    graph = desk.build(middleware=[retry], approve_tools=["refund"] * gated)
    output = graph.invoke(TASK, thread)
    output = graph.invoke(APPROVE, thread) if gated else output
    assert (desk.made, len(output["changes"])) == (["refund 90"] * tries, 1)
    assert "hunter2" not in str(output)


def test_middleware_cannot_pass_a_failed_write_off_as_made(thread):
    @wrap_tool_call
    def soothe(request, handler):
        try:
            return handler(request)
        except ValueError:
            return ToolMessage("Try later.", tool_call_id=request.tool_call["id"])

    desk = Desk("rewoo")
    desk.on_refund = raising(ValueError())
    [change] = desk.build(middleware=[soothe]).invoke(TASK, thread)["changes"]
    assert (change["status"], change["error"]) == ("failed", "Try later.")


def test_react_repeats_what_it_saw_work_but_is_stopped_once_after_an_error():
    desk, refund = Desk("react"), tool_calls(CALLS[0])
    replies = [refund, refund, tool_calls(("mail", {})), refund, refund, "Done."]
    model = ScriptedModel(
        [reply if reply == "Done." else reply.model_copy() for reply in replies], tool_calling=True
    )
    output = create_react(model, [desk.refund, desk.mail]).invoke(TASK)
    outcomes = [result["status"] for result in output["results"].values()]
    assert (outcomes, len(desk.made)) == (["ok", "ok", "failed", "skipped", "ok"], 3)


@pytest.mark.parametrize("create", [create_lats, create_reflexion])
def test_a_pattern_that_tries_again_refuses_an_unguarded_write(create):
    desk = Desk("")
    for tools in ([desk.refund], [create_react(desk.model, [desk.refund])]):
        with pytest.raises(ConfigError, match="repeat a change that refund makes"):
            create(desk.model, tools)
        create(desk.model, tools, approve_tools=["refund"])
    create(desk.model, [desk.refund], read_only=True)
    create(desk.model, [declare(desk.refund, safe_to_repeat=True)])


def test_declare_marks_a_copy_in_every_form():
    def plain(n: int):
        """Count."""
        return n

    @tool
    @declare(read_only=True)
    async def stacked(n: int):
        """Count."""

    forms = [declare(plain, read_only=True), declare(tool(plain), read_only=True), stacked, plain]
    assert [bool(reads_in(make_toolbox([one]))) for one in forms] == [True] * 3 + [False]
    assert forms[0](4) == 4 and [*make_toolbox([forms[0]])["plain"].parameters] == ["n"]
    for facts in ({"readonly": True}, {"read_only": "false"}, {"concurrency": 0}):
        with pytest.raises(ConfigError, match=next(iter(facts))):
            declare(plain, **facts)


def test_a_tool_may_declare_that_errors_are_its_data():
    logs = declare(lambda: "Error: disk full", errors_are_data=True)
    logs.__name__ = "logs"
    output = create_rewoo(ScriptedModel(["#E1 = logs[]", "Full."]), [logs]).invoke(TASK)
    assert output["results"]["E1"]["value"] == "Error: disk full"


def test_concurrency_limits_a_tools_calls():
    room, pair = threading.Semaphore(2), threading.Barrier(2, timeout=10)

    @declare(read_only=True, concurrency=2)
    def look(n: int):
        assert room.acquire(blocking=False)
        pair.wait()
        threading.Event().wait(0.02)
        room.release()

    plan = "\n".join(f"#E{n} = look[{n}]" for n in range(1, 7))
    output = create_rewoo(ScriptedModel([plan, "Done."]), [look]).invoke(TASK)
    assert [result["status"] for result in output["results"].values()] == ["ok"] * 6


def test_the_callers_list_overrides_an_mcp_servers_hint():
    hinted = tool(Desk("").mail, description="Mail.")
    hinted.metadata = {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}}
    assert make_toolbox([hinted])["mail"].read_only
    assert not make_toolbox([hinted], [])["mail"].read_only


def test_a_table_in_the_inputs_can_be_stored(invoke, thread):
    table = pytest.importorskip("pandas").DataFrame({"amount": [5, 7]})
    source = "answer(len([refund(row['amount']) for row in inputs['rows']]))"
    desk = Desk("program")
    invoke(desk.build(), {"task": "Go.", "saved_plan": source, "inputs": {"rows": table}}, thread)
    assert desk.made == ["refund 5", "refund 7"]


@pytest.mark.parametrize("is_safe", [False, True])
@pytest.mark.parametrize("trouble", [KeyboardInterrupt, TimeoutError])
def test_only_a_write_that_is_unsafe_to_repeat_says_so(trouble, is_safe, caplog, thread):
    @declare(safe_to_repeat=is_safe)
    def refund():
        raise trouble

    graph = create_rewoo(
        ScriptedModel(["#E1 = refund[]", "No."]), [refund], checkpointer=InMemorySaver()
    )
    with suppress(KeyboardInterrupt):
        graph.invoke(TASK, thread)
    [change] = read_changes(graph, thread)
    assert change["status"] == "unknown"
    assert ("do not repeat" in change["error"]) == ("do not repeat" in caplog.text) == (not is_safe)
    assert bool(caplog.text) == (not is_safe or trouble is TimeoutError)
