"""Middleware at the start and end of a turn, where it may change the conversation itself."""

from collections.abc import Sequence
from contextlib import suppress

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.types import Overwrite

from agentgraphs.core.middleware.hooks import run_hooks
from agentgraphs.core.middleware.offers import latest_offers
from agentgraphs.core.middleware.pii import redacted_output
from agentgraphs.core.middleware.stack import Stack
from agentgraphs.core.model.answer import as_output
from agentgraphs.core.prompt.conversation import task_in
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Update
from agentgraphs.errors import InputError


async def open_turn(run: Run) -> Update:
    """Run `before_agent`, then redact the conversation, and only then summarise it."""
    stack: Stack = run.setup.hooks.stack
    given = run.state["messages"]
    if stack.may_stop_calls:
        run.custom.change({"_offers": Overwrite([]), "_calls": Overwrite({})}, "Middleware")
    state = await run_hooks(run, stack.before_agent, "before_agent", {"messages": given})
    has_ended = "jump_to" in state
    state = await run_hooks(run, stack.pii, "before_model", state)
    messages = state["messages"]
    if has_ended:
        answer = str(messages.pop().text) if messages[-1].type == "ai" else "The task was refused."
        return {"stop_reason": "rejected", "answer": answer} | _rewritten(given, messages)
    with suppress(BudgetExceeded):
        messages = await _summarised(run, messages)
    asked = [message for message in messages if isinstance(message, HumanMessage)]
    if not asked:
        raise InputError("Middleware left the conversation with no message from the user.")
    task = next((message for message in asked if message.id == run.turn["message_id"]), asked[-1])
    if run.given.keys() & {"saved_plan", "recipe"}:
        await _guard_without_a_model(run, messages)
    turn = run.state["_turn"] | {"task": task_in(task), "message_id": task.id}
    return {"_turn": turn} | _rewritten(given, messages)


async def close_turn(run: Run, update: Update) -> Update:
    """Redact the answer, even if no model wrote it, and run `after_agent`."""
    stack: Stack = run.setup.hooks.stack
    earlier = run.state["messages"]
    output = update.get("output")
    if output is not None:
        output = await redacted_output(run, output)
    state = {"messages": [*earlier, *update["messages"]], "structured_response": output}
    state = await run_hooks(run, stack.output_checks, "after_model", state)
    state = await run_hooks(run, stack.after_agent, "after_agent", state)
    messages = state["messages"]
    answer = next((str(m.text) for m in reversed(messages) if isinstance(m, AIMessage)), "")
    update = update | {"answer": answer, "messages": messages[len(earlier) :]}
    if state["structured_response"] is not None:
        update["output"] = as_output(state["structured_response"])["output"]
    return update if messages[: len(earlier)] == earlier else update | _rewritten([], messages)


async def _guard_without_a_model(run: Run, messages: list[BaseMessage]) -> None:
    """Run the hooks of the planner's model call, which a saved plan or a recipe skips."""
    stack: Stack = run.setup.hooks.stack
    state = await run_hooks(run, stack.before_model, "before_model", {"messages": messages})
    if stack.may_stop_calls:
        await latest_offers(run, state["messages"])


async def _summarised(run: Run, messages: list[BaseMessage]) -> list[BaseMessage]:
    """Summarise the conversation, apart from system messages, which are instructions."""
    system = [message for message in messages if message.type == "system"]
    talk = [message for message in messages if message.type != "system"]
    summarisers = run.setup.hooks.stack.summarisers
    kept = (await run_hooks(run, summarisers, "before_model", {"messages": talk}))["messages"]
    return messages if kept == talk else [*system, *kept]


def _rewritten(before: Sequence[BaseMessage], after: list[BaseMessage]) -> Update:
    return {} if after == before else {"messages": Overwrite(after)}
