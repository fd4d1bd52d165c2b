"""What small models are told in place of the patterns' own prompts, with worked examples."""

from dataclasses import replace
from typing import Any

from agentgraphs.core.prompt.template import Example, Prompt, Small


class Wording:
    """One pattern's variants for a small model, by the name of the prompt that each rewords."""

    def __init__(self, **variants: Small) -> None:
        self.variants = variants

    def apply(self, *prompts: Prompt[Any]) -> list[Prompt[Any]]:
        """The prompts with their variants. It raises KeyError for a variant that has no prompt."""
        named = {prompt.name: prompt for prompt in prompts}
        named |= {name: replace(named[name], small=small) for name, small in self.variants.items()}
        return list(named.values())


def one_example(**values: str) -> list[Example]:
    return [values]
