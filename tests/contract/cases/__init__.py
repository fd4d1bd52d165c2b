"""How a model would solve one small task under each pattern: a file here for each of PATTERNS.

The task is "What is the code of alpha?". The tool `search(query)` returns a passage that holds
"CODE-ALPHA", and the answer must hold that too. A script keeps no state, so it can be replayed,
shared by concurrent runs, and served over HTTP.
"""

import importlib
import re
from dataclasses import dataclass, field

from agentgraphs.testing import ScriptedModel


@dataclass
class Case:
    script: dict
    """Prompt name to a function of the call."""
    calls_search: bool = True
    """Whether the pattern calls `search`, exactly once or more. If not, it is given no tools."""
    reviews: bool = True
    """Whether it takes `review_plan`."""
    settings: dict = field(default_factory=dict)

    def model(self, **fields):
        return ScriptedModel({**COMMON, **self.script}, **fields)


def case_of(name):
    return importlib.import_module(f"tests.contract.cases.{name}").CASE


def task_for(word):
    return f"What is the code of {word}?"


def code_of(word):
    return f"CODE-{word.upper()}"


def word_in(call):
    """The word that this turn's task asks about."""
    return re.findall(r"the code of (\w+)", call.text)[-1]


def has_code(call):
    return code_of(word_in(call)) in call.text


def answer_if_found(call):
    """Answer with the code only if the prompt holds it, and in JSON if that is asked for."""
    found = code_of(word_in(call)) if has_code(call) else "unknown"
    wants_json = "Reply with JSON" in call.messages[0].text
    return f'{{"code": "{found}"}}' if wants_json else f"Answer: {found}"


def react_turn(call):
    if "Observation" not in call.question:
        return f"Thought: I must look.\nAction: search[{word_in(call)}]"
    return f"Action: finish[{code_of(word_in(call)) if has_code(call) else 'unknown'}]"


COMMON = {"solver": answer_if_found, "formatter": answer_if_found, "text_agent": react_turn}
