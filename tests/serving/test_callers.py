"""A served graph's caller cannot set the plan, by any route, unless the operator allows it."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Overwrite, Send

from agentgraphs import ConfigError, InputError, create_program, graphs
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

SERVED = {"configurable": {"thread_id": "one", "graph_id": "shop"}}
SOURCE = "answer(refund('A1'))"
SAVED = {"task": "Go.", "saved_plan": SOURCE}
RECIPE = '''# agentgraphs recipe 1
def repay(order: str) -> str:
    """Refund an order."""
    return refund(order)
'''
EDITS = [
    {"type": "edit", "plan": SOURCE},
    {"decisions": [{"type": "edit", "edited_action": {"name": "plan", "args": {"plan": SOURCE}}}]},
]


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def build(refunds, tmp_path):
    def refund(order: str) -> str:
        refunds.append(order)
        return "refunded"

    def build(program="answer('No refunds.')", checkpointer=InMemorySaver, **options):
        (tmp_path / "repay.py").write_text(RECIPE)
        script = {
            "solver": "Done.",
            "chooser": '{"call": {"recipe": "none"}}',
            "planner": f"```python\n{program}\n```",
        }
        model, saver = ScriptedModel(script), checkpointer()
        return create_program(model, [refund], recipes=tmp_path, checkpointer=saver, **options)

    return build


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        (SAVED, "saved_plan"),
        ({"task": "Go.", "recipe": "repay", "inputs": {"order": "A1"}}, "recipe"),
        (Command(update={"plan": SOURCE, "rounds": Overwrite([])}, goto="tool"), "state"),
    ],
)
def test_a_route_is_closed_until_the_operator_opens_it(
    build, refunds, invoke, monkeypatch, given, kind
):
    graph = build()
    invoke(graph, {"task": "Refund me."}, SERVED)
    stored = graph.get_state(SERVED)
    others = {"saved_plan", "recipe"} - {kind}
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", ",".join(others))
    with pytest.raises(InputError, match=f"adding {kind} to AGENTGRAPHS_ALLOWED_INPUTS"):
        invoke(graph, given, SERVED)
    assert (refunds, graph.get_state(SERVED)) == ([], stored)
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", kind)
    invoke(graph, given, SERVED)
    assert refunds == ["A1"]


@pytest.mark.parametrize(
    "command",
    [
        Command(update=SAVED),
        Command(update=[("plan", SOURCE)]),
        Command(update={"_turn": {"given": SAVED}}),
        Command(goto="tool"),
        Command(goto=[END, Send("start", SAVED)]),
    ],
)
def test_other_commands_are_refused_too(build, command):
    with pytest.raises(InputError, match="AGENTGRAPHS_ALLOWED_INPUTS"):
        build().invoke(command, SERVED)


@pytest.mark.parametrize(
    ("values", "as_node"), [({"plan": SOURCE}, None), (SAVED, START), (None, "planner")]
)
def test_so_is_an_update_of_the_state(build, values, as_node):
    graph = build()
    graph.invoke({"task": "Refund me."}, SERVED)
    with pytest.raises(InputError, match="AGENTGRAPHS_ALLOWED_INPUTS"):
        graph.update_state(SERVED, values, as_node)


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("by_id", [False, True])
def test_an_edit_at_a_review_counts_as_a_saved_plan(build, refunds, monkeypatch, edit, by_id):
    graph = build(review_plan=True)
    [pause] = graph.invoke({"task": "Refund me."}, SERVED)["__interrupt__"]
    decision = Command(resume={pause.id: edit} if by_id else edit)
    with pytest.raises(InputError, match="adding saved_plan"):
        graph.invoke(decision, SERVED)
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", "saved_plan")
    graph.invoke(decision, SERVED)
    assert refunds == ["A1"]


def test_what_a_chat_client_sends_is_taken(build, refunds):
    graph = build(SOURCE, approve_tools=["refund"])
    graph.invoke({"task": "Refund me.", "inputs": {"n": 1}, "saved_plan": None}, SERVED)
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": "B2"}}}
    graph.invoke(Command(resume={"decisions": [edit]}, goto=None), SERVED)
    graph.update_state(SERVED, None, END)
    graph.update_state(SERVED, {"messages": [("ai", "A remark.")]})
    graph.invoke(Command(goto=END), SERVED)
    assert refunds == ["B2"]


def test_the_operators_own_code_may_pass_a_plan(build, refunds):
    inner = build(checkpointer=lambda: None)
    outer = StateGraph(MessagesState).add_node("job", lambda _: inner.invoke(SAVED))
    outer.add_edge(START, "job").compile().invoke({"messages": []}, SERVED)
    inner.invoke(SAVED)
    assert refunds == ["A1", "A1"]


def test_a_ready_graph_counts_as_served_anywhere(monkeypatch):
    with pytest.raises(InputError, match="adding saved_plan"):
        graphs.program.invoke(SAVED)
    monkeypatch.setenv("AGENTGRAPHS_ALLOWED_INPUTS", "saved-plan")
    with pytest.raises(ConfigError, match="Unknown entry in AGENTGRAPHS_ALLOWED_INPUTS"):
        graphs.program.invoke(SAVED)
