"""Tools and steps that the tests of the plan language share."""

from dataclasses import replace

from agentgraphs.plan.scope import Scope


def schema(required=None, **types):
    return {
        "type": "object",
        "properties": {name: {"type": kind} if kind else {} for name, kind in types.items()},
        "required": list(types)[:required],
    }


TOOLS = {
    "search": schema(query="string"),
    "echo": schema(text="string"),
    "llm": schema(prompt="string"),
    "add": schema(a="number", b="number"),
    "double": schema(x=None),
    "total": schema(numbers="array"),
    "save": schema(doc="object"),
    "find": schema(1, query="string", limit="integer"),
    "weather": schema(city="string", days="integer"),
    "geo.look-up": schema(place="string"),
    "now": schema(),
}
SCOPE = Scope(TOOLS, inputs=["city", "cities"])
"""No tool is declared, so each counts as a write and its steps are parsed strictly."""
READS = replace(SCOPE, read_only=TOOLS.keys())


def step(number, tool, args, **rest):
    return {"id": f"E{number}", "purpose": "", "tool": tool, "args": args, "after": [], **rest}


def search(number, query, **rest):
    return step(number, "search", {"query": query}, **rest)
