"""How much of a 20-turn ReAct run's input a provider could read from its cache.

python benchmarks/prompt_cache.py

The model is scripted, as only the prompts are measured. A message counts as cacheable if it, the
tools and every message before it are just as they were in the call before.
"""

import json
from itertools import pairwise, takewhile

from agentgraphs import create_react
from agentgraphs.testing import Call, ScriptedModel, tool_calls

TURNS = 20
RESULT_CHARACTERS = (2_000, 8_000, 25_000)
CONTEXTS = (1_000_000, 200_000, 32_768, None)


def parts_of(call: Call) -> list[str]:
    turns = ([m.type, m.content, getattr(m, "tool_calls", [])] for m in call.messages)
    return [json.dumps(part) for part in (call.tools, *turns)]


def cached_parts(prompts: list[list[str]]) -> list[str]:
    return [
        part
        for earlier, later in pairwise(prompts)
        for part, _ in takewhile(lambda pair: pair[0] == pair[1], zip(earlier, later, strict=False))
    ]


def cacheable_share(characters: int, context: int | None) -> float:
    def read(page: int) -> str:
        """Read a page of the report."""
        return (f"Page {page}. " * characters)[:characters]

    replies = [tool_calls(("read", {"page": page}), text="Next.") for page in range(TURNS - 1)]
    profile = {"max_input_tokens": context} if context else {}
    with ScriptedModel([*replies, "Done."], tool_calling=True, profile=profile) as model:
        create_react(model, [read], read_only=True).invoke({"task": "Sum up the report."})
    prompts = [parts_of(call) for call in model.calls]
    cached = sum(map(len, cached_parts(prompts)))
    return cached / sum(len(part) for prompt in prompts for part in prompt)


if __name__ == "__main__":
    print("| Context, tokens |", " | ".join(f"{size:,}" for size in RESULT_CHARACTERS), "|")
    for context in CONTEXTS:
        shares = (f"{cacheable_share(size, context):.0%}" for size in RESULT_CHARACTERS)
        print("|", f"{context:,}" if context else "Unknown", "|", " | ".join(shares), "|")
