"""The contract's scripts as replies for the stand-in: `OpenAIStandIn(case_reply("rewoo"))`."""

import re
from functools import cache

from langchain_core.messages import convert_to_messages

from agentgraphs.patterns import factory
from agentgraphs.testing import Call, tool_calls
from tests.contract.cases import COMMON, case_of, code_of, has_code, word_in


def case_reply(pattern=None):
    """Answer by a pattern's script. With no pattern, the model names it: "openai:rewoo"."""
    return lambda request: script_reply(pattern or request["model"])(request)


def script_reply(pattern, **changes):
    """Like `case_reply`, with the functions for some prompts replaced."""
    script = {**_NATIVE, **COMMON, **case_of(pattern).script, **changes}

    def reply(request):
        call = call_of(pattern, request)
        return script[call.prompt](call)

    return reply


def call_of(pattern, request):
    """A request as a scripted model would see it. The prompt's name is not sent, so find it."""
    call = Call(convert_to_messages(request["messages"]), request.get("tools", ()))
    system, rest = call.messages[0].text, call.text[len(call.messages[0].text) :]
    fitting = [
        (_fit(prompt.system, system), _fit(prompt.user, rest), prompt.name)
        for prompt in _prompts(pattern)
    ]
    call.prompt = max(fitting, key=lambda fit: fit[:2])[2]
    if call.prompt == "planner" and "run_python" in str(call.tools):
        call.prompt = (
            "replan" if call.messages[-1].type == "tool" else "planner"
        )  # They look alike.
    return call


@cache
def _prompts(pattern):
    """The prompts of a pattern, or of "one another", and of ReAct, the usual inner agent."""
    graphs = [factory(name)(**case_of(name).settings) for name in [*pattern.split(), "react"]]
    return [prompt for graph in graphs for prompt in graph.builder.blueprint.prompts]


def _fit(template, text):
    """How much of the template's fixed text is there, if all of it is."""
    parts = [part.strip() for part in re.split(r"\{\w+\}|[{}]", template)]
    return sum(map(len, parts)) if all(part in text for part in parts) else -1


def _native_turn(call):
    if call.tools and call.messages[-1].type != "tool":
        return tool_calls(("search", {"query": word_in(call)}), text="I must look.")
    return code_of(word_in(call)) if has_code(call) else "unknown"


_NATIVE = {"agent": _native_turn, "sampler": _native_turn}
