"""Building a prompt's messages. Fixed parts come first, since providers cache the prefix."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from agentgraphs.core.model.citations import CITE_NOTICE, as_evidence
from agentgraphs.core.model.complete import MAX_EVIDENCE_CHARACTERS, model_for
from agentgraphs.core.model.profiles import room_for_evidence, room_for_values, worded, worded_tools
from agentgraphs.core.prompt.conversation import (
    HEADING,
    attachments,
    date_line,
    is_abridged,
    system_text,
    window,
)
from agentgraphs.core.prompt.evidence import (
    DATA_NOTICE,
    Evidence,
    list_tools,
    noting_cuts,
    shown,
    within_room,
)
from agentgraphs.core.prompt.media import label, takes
from agentgraphs.core.prompt.replies import Schema, json_schema
from agentgraphs.core.prompt.template import Prompt, fill, placeholders
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.text import as_text, shorten

_EXAMPLE = "agentgraphs_example"


async def write_messages(
    run: Run,
    prompt: Prompt[Any],
    values: Mapping[str, Any],
    evidence_room: int | None = None,
    schema: Schema | None = None,
) -> list[BaseMessage]:
    """The system text, the worked examples as earlier turns, the conversation, and the question.

    The system message's id is the prompt's name, by which traces and scripted models know it.
    """
    prompt = replace(await worded(run, prompt), is_instructed=prompt.is_instructed)
    model = await model_for(run, prompt.role)
    room, messages = await room_for_evidence(run, prompt.role), run.state["messages"]
    system, examples, question = await _fill(run, prompt, values, evidence_room or room, schema)
    talk: list[BaseMessage] = []
    if "task" in placeholders(prompt.system + prompt.user):
        for block in attachments(messages, run.turn):
            if prompt.needs_media or takes(model.profile or {}, block):
                question += f"\n{label(block)}"
        # Show earlier answers with "Answer:" too, or the model would copy them and omit the marker.
        is_agent = prompt.answers and prompt.role != "solver" and not (run.in_task or prompt.so_far)
        marker = "Answer: " if is_agent and (run.answer_stream or prompt.stop) else ""
        talk_room = _room_for_talk(model) * (evidence_room or room) // room
        result_room = run.setup.options.get("evidence_chars")
        talk = window(messages, run.turn, talk_room, marker, result_room)
        if is_abridged(messages, talk):
            question = run.older_history + question
        # Drop the heading if this prompt extends the first turn's, which had none. The provider's
        # cache then still matches the start of the prompt.
        if prompt.grows and not examples and [m.type for m in talk[:2]] == ["human", "human"]:
            talk = talk[talk[0].text == HEADING :]
    if DATA_NOTICE not in system and any(message.type == "tool" for message in talk):
        system += f"\n{DATA_NOTICE}"
    system = "\n".join(
        filter(None, [system, system_text(messages) if prompt.is_instructed else ""])
    )
    question = (date_line(run.turn) if _is_told_date(run, model) else "") + question
    return [SystemMessage(system, id=prompt.name), *examples, *talk, HumanMessage(question)]


async def write_brief(run: Run, prompt: Prompt[Any], values: Mapping[str, Any]) -> str:
    """Render a prompt as one text, to be the task of another agent."""
    prompt = await worded(run, prompt)
    room = await room_for_evidence(run, prompt.role)
    with noting_cuts(run.seen_cut):
        system, examples, question = await _fill(run, prompt, values, room, None)
    return "\n".join([system, *(example.text for example in examples), question])


def is_example(message: BaseMessage) -> bool:
    """Whether a prompt's message is part of a worked example, and not of the conversation."""
    return _EXAMPLE in message.response_metadata


async def _fill(
    run: Run,
    prompt: Prompt[Any],
    values: Mapping[str, Any],
    evidence_room: int,
    schema: Schema | None,
) -> tuple[str, list[BaseMessage], str]:
    used = placeholders(prompt.system) | placeholders(prompt.user)
    values = {name: v for name, v in values.items() if name in used or name not in prompt.offers}
    cites = run.cites and prompt.answers
    if cites and (retrieved := run.state.get("_retrieved")):
        values["retrieved"] = as_evidence(retrieved)
    texts = {"task": run.task, "tools": list_tools(run.tools)}
    texts |= _render(values, await room_for_values(run, prompt.role), evidence_room)
    texts["tools"] = await worded_tools(run, prompt, texts["tools"])
    system = [
        fill(prompt.system, texts),
        DATA_NOTICE if any(isinstance(value, Evidence) for value in values.values()) else "",
        CITE_NOTICE if cites else "",
        f"Reply with JSON that fits: {json.dumps(json_schema(schema))}" if schema else "",
        run.setup.options.get("instructions") if prompt.is_instructed else "",
    ]
    turns: list[BaseMessage] = []
    examples = prompt.examples(run.tools) if callable(prompt.examples) else prompt.examples
    for example in examples:
        if not schema or example["reply"].lstrip().startswith(("{", "[")):
            asked = example.get("user") or fill(prompt.user, example).strip()
            turns += [HumanMessage(asked), AIMessage(example["reply"])]
    for turn in turns:
        turn.response_metadata[_EXAMPLE] = True
    inputs = "" if "inputs" in used else input_lines(run)
    context = run.history + inputs if "task" in used else ""
    if "retrieved" in texts:
        context += f"Search results behind the steps:\n{texts['retrieved']}\n\n"
    return "\n".join(filter(None, system)), turns, context + fill(prompt.user, texts).strip()


def _room_for_talk(model: BaseChatModel) -> int:
    """The characters of conversation that a prompt may hold: about a quarter of the context."""
    return (model.profile or {}).get("max_input_tokens") or MAX_EVIDENCE_CHARACTERS


def _is_told_date(run: Run, model: BaseChatModel) -> bool:
    is_undated = (model.metadata or {}).get("agentgraphs_undated")
    return "now" in run.turn and (run.turn["has_own_date"] or not is_undated)


def input_lines(run: Run) -> str:
    """Prompt lines that give the value of each `#input.NAME` in the task and the steps."""
    inputs = run.given.get("inputs")
    pairs = inputs.items() if isinstance(inputs, dict) else ()
    return "".join(f"#input.{name} = {shorten(as_text(value), 200)}\n" for name, value in pairs)


def _render(values: Mapping[str, Any], room: int, evidence_room: int) -> dict[str, str]:
    """Placeholder values as text. Evidence is trimmed to the room that the others leave."""
    texts = {
        name: within_room(shown(value), room)
        for name, value in values.items()
        if not isinstance(value, Evidence)
    }
    evidence = {name: value for name, value in values.items() if name not in texts}
    left = min(max(room - sum(map(len, texts.values())), room // 4), evidence_room)
    return texts | {name: value.render(left // len(evidence)) for name, value in evidence.items()}
