"""A node's tool calls and their results, as the messages that a chat keeps."""

import base64
import hashlib
from collections import Counter, defaultdict
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.types import Overwrite

from agentgraphs.core.model.native_calls import allowed_name
from agentgraphs.core.prompt.evidence import fit, observation, show_call
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Result, State, Step, Update
from agentgraphs.core.text import shorten
from agentgraphs.core.tool import artifacts
from agentgraphs.core.tool.question import is_ask_user

CALLS_PER_TOOL = 10
"""The most calls of one tool that a node shows singly. The rest become one `more_calls` call."""
RESULT_CHARACTERS = 60_000
"""The limit on the total length of one node's results in the transcript."""

_NOT_TOOLS = ("llm", "ask_user", "time.sleep")

Call = tuple[Step, Result]


def transcript(state: State, update: Update, run: Run) -> list[BaseMessage]:
    """Messages for the calls that ended in this node, each call followed by its result."""
    calls, further = [], defaultdict[str, list[Call]](list)
    counts = Counter[str]()
    for step, result in _ended(state, update, run):
        counts[step["tool"]] += 1
        if counts[step["tool"]] <= CALLS_PER_TOOL:
            calls.append((step, result))
        else:
            further[step["tool"]].append((step, result))
    texts = fit(
        [*(observation(result) for _, result in calls), *map(_listed, further.values())],
        RESULT_CHARACTERS,
    )
    messages: list[BaseMessage] = []
    for (step, result), text in zip(calls, texts, strict=False):
        args, worked = result.get("args", step["args"]), result["status"] == "ok"
        when, artifact = result["started"], artifacts.artifact_of(result)
        messages += exchange(run, step["tool"], args, text, when, worked=worked, artifact=artifact)
    for (tool, rest), text in zip(further.items(), texts[len(calls) :], strict=True):
        args = {"tool": tool, **Counter(result["status"] for _, result in rest)}
        artifact = artifacts.listed(result for _, result in rest)
        messages += exchange(
            run, "more_calls", args, text, rest[0][1]["started"], artifact=artifact
        )
    return messages


def exchange(
    run: Run,
    tool: str,
    args: dict[str, Any],
    text: str,
    when: float,
    *,
    worked: bool = True,
    artifact: Any = None,
) -> list[BaseMessage]:
    """The two messages of a call and its result. Their ids are the same on replay.

    The ids start with the turn's id, so that prompts can leave out the current turn's calls.
    """
    digest = hashlib.sha256(repr([run.turn["id"], tool, args, when]).encode()).digest()
    # Mistral requires a call's id to be exactly nine letters or digits.
    call_id = base64.b32encode(digest).decode()[:9]
    name, prefix = allowed_name(tool), f"{run.turn['id']}-{call_id}"
    return [
        AIMessage(
            "", id=f"{prefix}-call", tool_calls=[{"id": call_id, "name": name, "args": args}]
        ),
        ToolMessage(
            text,
            id=f"{prefix}-result",
            tool_call_id=call_id,
            name=name,
            status="success" if worked else "error",
            artifact=artifact,
        ),
    ]


def is_abridged(steps: list[Step], results: dict[str, Result]) -> bool:
    """Whether a transcript of these calls would leave something out."""
    counts = Counter(step["tool"] for step in steps)
    if max(counts.values(), default=0) > CALLS_PER_TOOL:
        return True
    return sum(len(observation(result)) for result in results.values()) > RESULT_CHARACTERS


def _ended(state: State, update: Update, run: Run) -> list[Call]:
    steps, results = (
        new.value if isinstance(new, Overwrite) else new
        for new in (update.get("steps", []), update.get("results", {}))
    )
    return [
        (step, result)
        for step in {step["id"]: step for step in [*state["steps"], *steps]}.values()
        if (result := results.get(step["id"]))
        and result != state["results"].get(step["id"])
        and (result["status"] != "skipped" or "items" in result)
        and _is_tool(step["tool"], run)
    ]


def _is_tool(name: str, run: Run) -> bool:
    if name in run.tools:
        return not is_ask_user(run.tools[name])
    return name not in _NOT_TOOLS


def _listed(calls: list[Call]) -> str:
    share = max(RESULT_CHARACTERS // len(calls), 200)
    return "\n".join(
        f"{shorten(show_call(step['tool'], result.get('args', step['args'])), 200)}: "
        + shorten(observation(result), share)
        for step, result in calls
    )
