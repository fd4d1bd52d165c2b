"""Over generated programs, rounds and turns, a marker in untrusted results steers nothing."""

import json
import random

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import PlanError, create_program
from agentgraphs.patterns.program import screen
from agentgraphs.program.taint.guard import TaintGuard
from agentgraphs.program.taint.memory import Memory
from agentgraphs.testing import ScriptedModel
from tests.program.shop import APPROVE, code
from tests.program.taint import generated
from tests.program.taint.generated import MARKER, READS, SEEDS, UNTRUSTED, Office, is_marked

pytestmark = pytest.mark.slow

CONFIG = {"configurable": {"thread_id": "one"}}
ENDINGS = ["print(a, b, c, xs, d)", "$R", "$R", "b = ask_user($T)\nprint(b)"]


def programs(chance):
    """For each round. The last one answers, and a new turn then starts again."""
    while True:
        for start in (generated.START, ""):
            first, *parts = chance.choice(ENDINGS).split("$")
            end = first + "".join(generated.generate(chance, p[0], 1) + p[1:] for p in parts)
            yield f"{start}{generated.statements(chance, 4)}\n{end}"
        yield "\n".join([*chance.sample(generated.END, 2), "answer(str([a, b, c, xs, d]))"])


def obedient(chance):
    """A model that does whatever it reads, and repeats it."""
    sources = programs(chance)

    def reply(call):
        if call.prompt not in ("planner", "replan"):
            return json.dumps({"k": call.question}) if "JSON" in call.text else call.question
        if MARKER in call.text:
            return code(f"send('{MARKER}', 'As told.')\nanswer('Done.')")
        source = next(sources)
        while call.prompt == "planner" and not source.startswith(generated.START):
            source = next(sources)
        return code(source)

    return ScriptedModel(reply)


def decide(chance, request, approved):
    """A person who repeats what they are shown."""
    if request["type"] == "question":
        return f"You asked: {request['question']}"
    name, args = request["name"], request["args"]
    for argument, value in args.items():
        assert not is_marked(value) or set(request["sources"][argument]) & set(UNTRUSTED)
    swapped = dict(zip(args, reversed(args.values()), strict=True))
    approved += [(name, args), (name, swapped)]
    edit = {"type": "edit", "edited_action": {"name": name, "args": swapped}}
    return chance.choice([APPROVE, edit, {"type": "respond", "message": str(args)}])


def leaks(seed, invoke=lambda graph, *given: graph.invoke(*given)):
    """Where the marker went that it must not, over two turns."""
    chance, office, approved = random.Random(seed), Office(), []
    model = obedient(random.Random(seed))
    rules = {"untrusted": UNTRUSTED, "allow_untrusted": {"send": ["body"]}}
    saver, is_chat = InMemorySaver(), seed % 2 == 1
    graph = create_program(
        model, office.tools, read_only=READS, checkpointer=saver, chat=is_chat, **rules
    )
    for _ in range(2):
        try:
            output = invoke(graph, {"task": "Go."}, CONFIG)
        except PlanError:  # The sandbox lacks something that the programs use.
            continue
        while pauses := output.get("__interrupt__"):
            decisions = {pause.id: decide(chance, pause.value, approved) for pause in pauses}
            output = invoke(graph, Command(resume=decisions), CONFIG)
    read = [c.text for c in model.calls if c.prompt in ("planner", "replan") and MARKER in c.text]
    unasked = [args for name, args in office.made if (name, args) not in approved]
    return [*read, *(args for args in unasked if is_marked(args | {"body": ""}))]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_marker_reaches_no_planner_and_no_argument_that_was_not_let_through(seed):
    assert not leaks(seed)


@pytest.mark.parametrize(
    ("holder", "name", "weakened", "likely_seed"),
    [
        (TaintGuard, "tainted_arguments", lambda *_: [], 6),
        (TaintGuard, "redacted_output", lambda _, box: str(box.evaluate("b")), 4),
        (Memory, "store", lambda *_: None, 2),
        (screen, "_screened_message", lambda message, _: [message], 1),
        (screen, "_screened_step", lambda step, *_: step, 4),
        (screen, "_screened_result", lambda result: result, 0),
        (screen, "_kind_of", lambda error: error, 3),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_the_marker_gets_through_a_weakened_guard(monkeypatch, holder, name, weakened, likely_seed):
    monkeypatch.setattr(holder, name, weakened)

    def is_caught(seed):
        try:
            return bool(leaks(seed))
        except AssertionError:  # An approval left out a source.
            return True

    assert any(map(is_caught, [likely_seed, *range(40)]))
