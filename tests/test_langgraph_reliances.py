"""What we need of LangGraph and LangChain beyond their documented behaviour, one test each.

Run these before raising the cap on LangGraph in `pyproject.toml`. Each names the module to change.
"""

import threading
from typing import Annotated, TypedDict

from langchain.chat_models import init_chat_model
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableLambda
from langgraph._internal import _constants as keys
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.constants import START, TAG_HIDDEN
from langgraph.func import task
from langgraph.graph import StateGraph
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.types import Command, Overwrite, _interrupt_id, interrupt


def append(items, writes):
    return [item for batch in (items, *writes) for item in batch]


class State(TypedDict):
    items: Annotated[list, DeltaChannel(append)]


def graph_of(*nodes, **options):
    builder = StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__)
    return builder.compile(**options)


def test_a_saved_task_is_known_by_its_name_and_its_place_in_the_launch_order(thread):
    """core/runtime/tasks.py"""
    names, ran = ["a", "a", "b", "c"], []

    def launch(place, name):
        return task(name=name)(lambda: ran.append(name) or f"{name}{place}")()

    def node(state):
        values = [launch(*numbered).result() for numbered in enumerate(names)]
        interrupt("Wait.")
        return {"items": values}

    graph = graph_of(node, checkpointer=InMemorySaver())
    graph.invoke({"items": []}, thread)
    names[2:], ran[:] = ["c", "b"], []
    assert graph.invoke(Command(resume="Go."), thread)["items"] == ["a0", "a1", "c2", "b3"]
    assert ran == ["c", "b"]


def test_a_task_starts_its_span_on_its_launchers_callback_manager():
    """core/runtime/tracing.py"""
    started = []

    def node(state):
        callbacks = get_config()["callbacks"]
        start = callbacks.on_chain_start
        callbacks.on_chain_start = lambda *a, **k: started.append(k["name"]) or start(*a, **k)
        task(name="step")(lambda: None)().result()

    graph_of(node).invoke({"items": []})
    assert started == ["step"]


def test_stream_eager_yields_a_tasks_update_before_its_node_ends():
    """core/graph/builder.py"""
    seen = threading.Event()

    def node(state):
        task(name="step")(lambda: "done")().result()
        return {"items": [seen.wait(10)]}

    graph = graph_of(node)
    graph.stream_eager = True
    updates = graph.stream({"items": []}, stream_mode="updates")
    assert next(updates) == {"step": "done"}
    seen.set()
    assert list(updates) == [{"node": {"items": [True]}}]


def test_a_compiled_node_tagged_as_hidden_stays_out_of_the_stream():
    """core/graph/builder.py"""

    def start(state):
        return {"items": [1]}

    def work(state):
        return {"items": [2]}

    graph = graph_of(start, work)
    graph.nodes["start"].tags = [TAG_HIDDEN]
    assert list(graph.stream({"items": []}, stream_mode="updates")) == [{"work": {"items": [2]}}]


def test_a_delta_channel_is_stored_as_changes_and_can_be_overwritten(thread):
    """core/state.py"""

    def reset(state):
        return {"items": Overwrite(["first"])}

    def grow(state):
        return {"items": ["second"]}

    def grow_more(state):
        return {"items": ["third"]}

    saver = InMemorySaver()
    graph = graph_of(reset, grow, grow_more, checkpointer=saver)
    graph.invoke({"items": ["old"]}, thread)
    assert graph.get_state(thread).values["items"] == ["first", "second", "third"]
    assert "second" not in str(saver.get_tuple(thread).checkpoint["channel_values"])


def test_decisions_and_results_are_stored_under_the_private_keys_that_we_read(thread):
    """core/runtime/resume.py"""
    seen = {}

    def node(state):
        seen.update(get_config()["configurable"])
        seen["decision"] = seen[keys.CONFIG_KEY_SCRATCHPAD].get_null_resume(False)
        task(name="step")(lambda: "saved")().result()
        return {"items": [interrupt("First?"), interrupt("Second?")]}

    saver = InMemorySaver()
    graph = graph_of(node, checkpointer=saver)
    graph.invoke({"items": []}, thread)
    [pause] = graph.invoke(Command(resume="Yes."), thread)["__interrupt__"]
    stored = saver.get_tuple(thread)
    assert (seen[keys.CONFIG_KEY_RESUMING], seen["decision"]) == (True, "Yes.")
    assert seen["checkpoint_map"] == {"": stored.checkpoint["id"]}
    assert pause.id == _interrupt_id(seen["checkpoint_ns"], 1)
    assert (keys.NULL_TASK_ID, keys.RESUME, "Yes.") in stored.pending_writes
    assert (keys.RETURN, "saved") in [write[1:] for write in stored.pending_writes]


def test_without_the_messages_handler_nothing_beneath_a_node_is_streamed():
    """core/runtime/answer_stream.py"""
    model = FakeListChatModel(responses=["a", "b"])

    def work(state):
        callbacks = get_config()["callbacks"].copy()
        [handler] = [one for one in callbacks.handlers if type(one) is StreamMessagesHandler]
        callbacks.remove_handler(handler)
        model.invoke("Unheard", {"callbacks": callbacks})
        model.invoke("Heard")

    heard = graph_of(work).stream({"items": []}, stream_mode="messages")
    assert "".join(message.text for message, _ in heard) == "b"


def test_a_node_reaches_the_state_and_its_stream_through_the_config():
    """core/custom_state.py, core/tool/streams.py"""

    def work(state):
        settings = get_config()["configurable"]
        settings[keys.CONFIG_KEY_SEND]([("items", ["sent"])])
        seen = settings[keys.CONFIG_KEY_READ]("items", True)
        settings[keys.CONFIG_KEY_STREAM](((), "custom", seen))

    heard = graph_of(work).stream({"items": []}, stream_mode="custom", subgraphs=True)
    assert list(heard) == [((), ["sent"])]


def test_a_configurable_model_is_known_by_the_name_of_its_class():
    """models/wrapped.py"""
    assert type(init_chat_model(configurable_fields=["model"])).__name__ == "_ConfigurableModel"


def test_a_configurable_model_gives_the_model_that_the_current_run_chooses():
    """models/wrapped.py"""
    model = init_chat_model("openai:gpt-4o", configurable_fields=["model"], api_key="unused")
    chosen = RunnableLambda(lambda _: model._model().model_name)
    assert chosen.invoke(None) == "gpt-4o"
    assert chosen.invoke(None, {"configurable": {"model": "openai:gpt-4.1"}}) == "gpt-4.1"


def test_a_tool_names_the_injected_arguments_that_its_schema_leaves_out():
    """core/tool/adapters.py"""

    @tool(args_schema={"type": "object", "properties": {"query": {"type": "string"}}})
    def search(query: str, runtime: ToolRuntime):
        """Search."""

    assert search._injected_args_keys == {"runtime"}
