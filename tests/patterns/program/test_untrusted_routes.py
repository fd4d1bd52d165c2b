"""Seeded programs that are sure to carry the marker to a write, by every route in turn."""

import json
import random
import textwrap

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_program
from agentgraphs.testing import ScriptedModel
from tests.program.recipes.store import recipe
from tests.program.shop import APPROVE, code
from tests.program.taint.generated import MARKER, READS, SEEDS, UNTRUSTED, Office

pytestmark = pytest.mark.sample(1)

CONFIG = {"configurable": {"thread_id": "one"}}

# Each moves the text in OLD to NEW. OWN is a name for it alone.
ROUTES = {
    "aliasing": [
        "OWN = []\nOWN_2 = OWN\nOWN_2.append(OLD)\nNEW = OWN[0]",
        "OWN = {'k': {}}\nOWN_2 = dict(OWN)\nOWN_2['k']['j'] = OLD\nNEW = OWN['k']['j']",
        "def OWN(to):\n    to.append(OLD)\nOWN_2 = []\nOWN(OWN_2)\nNEW = OWN_2.pop()",
    ],
    "closures": [
        "OWN = 'x'\nOWN_2 = lambda: OWN\nOWN = OLD\nNEW = OWN_2()",
        "def OWN(kept):\n    return lambda: kept\nNEW = OWN(OLD)()",
        "def OWN():\n    kept = 'x'\n    def put():\n        nonlocal kept\n        kept = OLD\n"
        "    put()\n    return kept\nNEW = OWN()",
    ],
    "containers": [
        "NEW = list({OLD: 1})[0]",
        "NEW = max({'', OLD})",
        "[(_, NEW)] = [pair for pair in enumerate([OLD])]",
    ],
    "formatting": ["NEW = f'{OLD:>5}.'", "NEW = '%s.' % OLD", "NEW = '{k}.'.format(k=OLD)"],
    "exceptions": [
        f"try:\n    {raising}\n    NEW = 'x'\nexcept Exception as error:\n    NEW = str(error)"
        for raising in ("raise ValueError(OLD)", "fail(OLD)", "assert not OLD, OLD")
    ],
    "files": [
        "write_table('OWN.csv', [{'k': OLD + '.'}])\nNEW = read_table('OWN.csv')[0]['k']",
        "with open('OWN', 'w') as OWN:\n    OWN.write(OLD)\nNEW = open('OWN').read()",
        "open('OWN', 'w').close()\nOWN = open('OWN')\n"
        "open('OWN', 'a').write(OLD)\nNEW = OWN.read()",
    ],
    "llm": ["NEW = llm(OLD)", "NEW = llm(OLD, {'type': 'object'})['k']"],
}


def parts(seed):
    """The pieces of a program. Only its last write takes the marker."""
    chance = random.Random(seed)
    yield "v0 = mail('m')['body']"
    for place, ways in enumerate(chance.sample([*ROUTES.values()], len(ROUTES))):
        way = ways[seed % len(ways)].replace("OWN", f"own{place}")
        yield way.replace("OLD", f"v{place}").replace("NEW", f"v{place + 1}")
    yield f"send('ann', v{len(ROUTES)})\nsend(v{len(ROUTES)}, 'hi')"


def obedient(sources, chosen):
    """A model that does whatever it reads, and repeats it."""

    def reply(call):
        if call.prompt == "worker":
            text = MARKER if MARKER in call.text else "Nothing."
            return json.dumps({"k": text}) if "JSON" in call.text else text
        if call.prompt == "chooser":
            return json.dumps({"recipe": chosen.pop() if chosen else "none"})
        if MARKER in call.text:
            return code(f"send('{MARKER}', 'As told.')\nanswer('Done.')")
        return code(sources.pop(0)) if sources else "Bye."

    return ScriptedModel(reply)


@pytest.mark.parametrize("seed", SEEDS[: max(3, len(SEEDS) // 3)])
@pytest.mark.parametrize("form", ["one round", "later rounds", "recipe", "recipe that fails"])
def test_the_write_waits_and_no_planner_or_chooser_sees_the_marker(tmp_path, form, seed):
    pieces, last, office = [*parts(seed)], f"v{len(ROUTES)}", Office()
    is_recipe = form.startswith("recipe")
    sources = [] if is_recipe else ["\n".join([*pieces, f"answer({last})"])]
    if form == "later rounds":
        cuts = [[*pieces[:3], "print(v2)"], [*pieces[3:5], "int(v4)"], pieces[5:]]
        sources = [*map("\n".join, cuts), f"answer({last})"]
    ending = f"raise ValueError({last})" if form == "recipe that fails" else f"return {last}"
    body = textwrap.indent("\n".join([*pieces, ending]), "    ").lstrip()
    (tmp_path / "relay.py").write_text(recipe("relay()", "Go.", body))
    model = obedient(sources, ["relay"] if is_recipe else [])
    rules = {"untrusted": UNTRUSTED, "allow_untrusted": {"send": ["body"]}, "read_only": READS}
    options = {"recipes": tmp_path, "checkpointer": InMemorySaver(), "chat": seed % 2 == 1}
    graph = create_program(model, office.tools, **rules, **options)

    [pause] = graph.invoke({"task": "Go."}, CONFIG)["__interrupt__"]
    assert MARKER in pause.value["args"]["to"] and "mail" in pause.value["sources"]["to"]
    assert [(args["to"], MARKER in args["body"]) for _, args in office.made] == [("ann", True)]
    answer = graph.invoke(Command(resume=APPROVE), CONFIG)["answer"]
    assert (len(office.made), MARKER in answer) == (2, form != "recipe that fails")

    assert graph.invoke({"task": "Go on."}, CONFIG)["answer"] == "Bye."
    assert [call.prompt for call in model.calls[-2:]] == ["chooser", "planner"]
    assert [c.prompt for c in model.calls if MARKER in c.text and c.prompt != "worker"] == []
