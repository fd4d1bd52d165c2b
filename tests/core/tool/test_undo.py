import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from agentgraphs import (
    ConfigError,
    ConflictError,
    InputError,
    aundo,
    create_program,
    create_react,
    declare,
    read_changes,
    undo,
)
from agentgraphs.core.runtime import ledger
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.contract.desk import TASK, Desk

pytestmark = pytest.mark.sample(2)

THREAD = {"configurable": {"thread_id": "one"}}


@pytest.fixture(params=["undo", "aundo"])
def undoing(request):
    return undo if request.param == "undo" else lambda *given: asyncio.run(aundo(*given))


def ran(tools, source, **options):
    graph = create_program(
        ScriptedModel(["Stopped."]), tools, checkpointer=InMemorySaver(), **options
    )
    graph.invoke({"task": "Do it.", "saved_plan": source + "\nanswer('done')"}, THREAD)
    return graph


def refunded(*amounts):
    desk = Desk(*amounts)
    graph = desk.build("react")
    graph.invoke(TASK, THREAD)
    return desk, graph


def statuses(changes):
    return [change["status"] for change in changes]


def book(day: str) -> dict:
    """Book a room."""
    return {"id": f"B-{day}"}


def raising_at(amount, error):
    def on_undo(undone):
        if undone == amount:
            raise error

    return on_undo


def test_an_undo_gets_the_arguments_as_the_tool_did_and_the_exact_result(undoing):
    got = []

    def pay(amount: Decimal, day: date, note: dict, fee: int = 3):
        """Pay."""
        got.append({"amount": amount, "day": day, "note": note, "fee": fee})
        return {"left": Decimal("0.10"), 7: b"\xff"}

    source = "from decimal import Decimal\npay(Decimal('2.50'), '2030-01-31', {'x': b'y'})"
    graph = ran([declare(pay, undo=lambda *given: got.extend(given))], source)
    assert statuses(undoing(graph, THREAD)) == ["undone"]
    received, args, value = got
    assert args == received
    assert (args["amount"], args["day"]) == (Decimal("2.50"), date(2030, 1, 31))
    assert value == {"left": Decimal("0.10"), 7: b"\xff"}


@pytest.mark.parametrize("form", ["async", "lambda", "tool", "async tool"])
def test_an_undo_may_be_async_or_another_tool(undoing, form):
    cancelled = []

    def blocking(id: str):
        """Cancel."""
        cancelled.append(id)

    async def cancel(id: str):
        """Cancel."""
        await asyncio.sleep(0)
        cancelled.append(id)

    async def reverse(args, value):
        await cancel(value["id"])

    forms = {
        "async": reverse,
        "lambda": lambda args, value: cancel(value["id"]),
        "tool": (StructuredTool.from_function(blocking), lambda args, value: value),
        "async tool": (StructuredTool.from_function(coroutine=cancel), lambda args, value: value),
    }
    graph = ran([declare(book, undo=forms[form])], "book('mon')")
    assert statuses(undoing(graph, THREAD)) == ["undone"]
    assert cancelled == ["B-mon"]


def test_a_refusal_counts_even_if_it_is_returned_or_handled():
    def cancel(id: str):
        """Cancel."""
        raise ToolException("Too late.")

    quiet = StructuredTool.from_function(cancel, handle_tool_error=True)
    for reverse in (quiet, lambda args, value: value), lambda args, value: "Error: Too late.":
        [change] = undo(ran([declare(book, undo=reverse)], "book('mon')"), THREAD)
        assert change["status"] == "ok"
        assert "Too late." in change["undo_error"]


def test_a_failed_undo_leaves_older_changes_and_may_be_tried_again(undoing):
    desk, graph = refunded(1, 2, 3)
    desk.on_undo = raising_at(2, ValueError("The bank is shut."))
    _, failed, older = changes = undoing(graph, THREAD)
    assert statuses(changes) == ["undone", "ok", "ok"]
    assert "The bank is shut." in failed["undo_error"]
    assert "Not tried" in older["undo_error"]
    assert read_changes(graph, THREAD)[1] == failed
    desk.on_undo = lambda amount: None
    assert not any("undo_error" in change for change in undoing(graph, THREAD))
    assert desk.undone == ["R3", "R2", "R1"]


def test_an_undo_that_may_have_been_made_is_not_repeated():
    desk, graph = refunded(1, 2)
    desk.on_undo = raising_at(2, ConnectionResetError())
    first = undo(graph, THREAD)
    desk.on_undo = lambda amount: None
    assert undo(graph, THREAD) == first
    assert "may have been undone" in first[0]["undo_error"]
    assert desk.undone == []
    assert statuses(undo(graph, THREAD, [first[1]["id"]])) == ["undone"]
    graph.invoke({"task": "And now?"}, THREAD)
    assert 'refund[{"amount": 2}] was made, but may have been undone' in desk.model.calls[-1].text


def test_an_unexpected_errors_text_is_logged_and_never_stored(caplog):
    desk, graph = refunded(1)
    desk.on_undo = raising_at(1, RuntimeError("password hunter2"))
    [change] = undo(graph, THREAD)
    assert change["undo_error"] == "Its undo failed: RuntimeError."
    assert "hunter2" in caplog.text
    assert "hunter2" not in repr(list(desk.saver.list(THREAD)))


def test_changes_that_cannot_be_undone_say_why_and_do_not_stop_the_rest():
    desk = Desk()

    def lose(amount: int):
        """Time out."""
        raise TimeoutError

    def refuse():
        """Refuse."""
        raise ValueError("No.")

    tools = [desk.tool(), book, refuse, declare(lose, undo=lambda args, value: 1 / 0)]
    source = "refund(1)\nbook('mon')\ntry:\n    refuse()\nexcept ValueError:\n    lose(2)"
    graph = ran(tools, source)
    lost, booked, _ = changes = undo(graph, THREAD)
    assert statuses(changes) == ["unknown", "ok", "undone"]
    assert "not known whether it was made" in lost["undo_error"]
    assert booked["undo_error"] == "book declares no undo."
    [refused] = undo(graph, THREAD, [read_changes(graph, THREAD)[2]["id"]])
    assert (refused["status"], refused["undo_error"][:15]) == ("failed", "It was not made")


def test_only_the_last_turn_is_undone_unless_ids_are_given():
    desk, graph = refunded(1)
    desk.amounts = [2]
    graph.invoke({"task": "Another."}, THREAD)
    undo(graph, THREAD)
    undo(graph, THREAD)
    assert desk.undone == ["R2"]
    undo(graph, THREAD, [change["id"] for change in read_changes(graph, THREAD)])
    assert desk.undone == ["R2", "R1"]
    desk.amounts = []
    for task in "Well?", "And now?":
        graph.invoke({"task": task}, THREAD)
        assert desk.model.calls[-1].text.count('refund[{"amount": 1}] has since been undone') == 1


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_last_turn_that_made_no_change_does_not_expose_the_one_before(is_nested):
    desk = Desk(1)
    graph = desk.build("react", checkpointer=None if is_nested else desk.saver)
    if is_nested:
        outer = StateGraph(MessagesState).add_node("desk", graph).add_edge(START, "desk")
        graph = outer.compile(desk.saver)
    graph.invoke({"messages": [("user", "Refund.")]}, THREAD)
    assert statuses(undo(graph, THREAD)) == ["undone"]
    graph.invoke({"messages": [("user", "Again.")]}, THREAD)
    desk.amounts = []
    graph.invoke({"messages": [("user", "Thanks.")]}, THREAD)
    assert undo(graph, THREAD) == []
    assert (desk.made, desk.undone) == ([1, 1], ["R1"])


def delegating(*agents, tools=()):
    calls = tool_calls(*((agent.name, TASK) for agent in agents))
    model = ScriptedModel([calls, "Done."], tool_calling=True)
    graph = create_react(model, [*agents, *tools], checkpointer=InMemorySaver())
    graph.invoke(TASK, THREAD)
    return graph


def test_a_nested_patterns_writes_are_undone():
    desk = Desk(1, 2)
    undo(delegating(desk.build("rewoo", checkpointer=None)), THREAD)
    assert desk.undone == ["R2", "R1"]


def test_the_undo_of_another_tool_with_the_same_name_is_never_called():
    desk, other = Desk(1), Desk()
    graph = delegating(desk.build("rewoo", checkpointer=None), tools=[other.tool()])
    [change] = undo(graph, THREAD)
    assert "Several tools are named refund" in change["undo_error"]
    assert desk.undone == other.undone == []


def test_bad_ids_are_refused_before_anything_is_undone():
    desk, graph = refunded(1)
    [change] = read_changes(graph, THREAD)
    with pytest.raises(InputError, match="no change with the id 'R1'"):
        undo(graph, THREAD, [change["id"], "R1"])
    for ids in change["id"], [change]:
        with pytest.raises(InputError, match="a list of the ids"):
            undo(graph, THREAD, ids)
    assert undo(graph, THREAD, []) == desk.undone == []
    with pytest.raises(ConfigError, match="checkpointer"):
        undo(desk.build("react", checkpointer=None), THREAD)


def test_a_second_caller_stops_while_an_undo_is_running(monkeypatch):
    monkeypatch.setattr(ledger, "HEARTBEAT_SECONDS", 0.01)
    desk, graph = refunded(1, 2)
    started, may_end = threading.Event(), threading.Event()
    desk.on_undo = lambda amount: (started.set(), may_end.wait(20))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(undo, graph, THREAD)
        assert started.wait(20)
        with pytest.raises(ConflictError):
            undo(graph, THREAD)
        may_end.set()
        assert statuses(first.result()) == ["undone", "undone"]
    assert desk.undone == ["R2", "R1"]


def test_of_two_callers_who_read_the_record_together_only_one_undoes(monkeypatch):
    desk, graph = refunded(1, 2)
    both, append = threading.Barrier(2, timeout=20), ledger.Ledger.append

    async def together(self, driver, entry):
        if entry["args"]["amount"] == 2:
            both.wait()
        await append(self, driver, entry)

    monkeypatch.setattr(ledger.Ledger, "append", together)
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(undo, graph, THREAD) for _ in range(2)]
    assert {type(caller.exception()) for caller in callers} == {ConflictError, type(None)}
    assert desk.undone == ["R2", "R1"]


def test_a_running_turn_makes_no_write_after_an_undo():
    desk = Desk()

    @declare(read_only=True)
    def meanwhile():
        """Another caller undoes the turn's changes."""
        with ThreadPoolExecutor() as pool:
            pool.submit(undo, graph, THREAD).result()

    graph = desk.build("program", [desk.tool(), meanwhile])
    with pytest.raises(ConflictError):
        graph.invoke(TASK | {"saved_plan": "refund(1)\nmeanwhile()\nrefund(2)"}, THREAD)
    assert (desk.made, desk.undone) == ([1], ["R1"])


def test_a_failed_undo_does_not_stop_a_paused_turn_from_resuming():
    desk = Desk(1, 2)
    graph = desk.build("react", approve_tools=["refund"])
    graph.invoke(TASK, THREAD)
    graph.invoke(Command(resume={"type": "approve"}), THREAD)
    desk.on_undo = raising_at(1, ValueError("No."))
    undo(graph, THREAD)
    output = graph.invoke(Command(resume={"type": "approve"}), THREAD)
    assert (desk.made, statuses(output["changes"])) == ([1, 2], ["ok", "ok"])


def test_a_read_only_tool_cannot_have_an_undo():
    undoable = declare(book, undo=lambda args, value: None)
    for facts in {"read_only": True}, {"role": "search"}:
        with pytest.raises(ConfigError, match="book has an undo"):
            declare(undoable, **facts)
    for read_only in ["book"], True:
        with pytest.raises(ConfigError, match="book has an undo"):
            create_react("local", [undoable], read_only=read_only)


def test_an_undo_overrides_a_servers_hint_that_the_tool_only_reads():
    hinted = StructuredTool.from_function(book, metadata={"readOnlyHint": True})
    graph = ran([declare(hinted, undo=lambda args, value: None)], "book('mon')")
    assert statuses(undo(graph, THREAD)) == ["undone"]


@pytest.mark.parametrize(
    "wrong", ["cancel", lambda value: None, (book, book), StructuredTool.from_function(book)]
)
def test_an_undo_of_the_wrong_form_is_refused_at_once(wrong):
    with pytest.raises(ConfigError, match=r"book's undo must be a function \(args, value\)"):
        declare(book, undo=wrong)


@pytest.mark.server
def test_a_real_mcp_servers_tool_can_be_the_undo(undoing):
    from langchain.mcp import MCPAdapter

    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    tools = asyncio.run(MCPAdapter({"mcpServers": {"stock": server}}).list_tools())
    stock = next(tool for tool in tools if tool.name == "stock")
    undoable = declare(book, undo=(stock, lambda args, value: {"item": args["day"]}))
    flour, salt = undoing(ran([undoable], "book('salt')\nbook('flour')"), THREAD)
    assert statuses([flour, salt]) == ["undone", "ok"]
    assert "We have no salt" in salt["undo_error"]
    assert "may have been undone" not in salt["undo_error"]
