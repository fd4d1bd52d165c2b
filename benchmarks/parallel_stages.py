"""Wall time of the reflection and search patterns, against their longest chain of model calls.

The model is a stand-in of fixed latency and the tool takes no time. Each chain is counted from
the pattern's stages, not from the run, so a stage whose calls queue up shows in the ratio.
"""

import argparse
import asyncio
import itertools
import statistics
import sys
import time

from agentgraphs import declare
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel

TARGET = 1.15
TASK = {"task": "Tell me about the lighthouse."}
serial = itertools.count()


class SlowModel(ScriptedModel):
    latency: float = 0.0

    def _generate(self, messages, *_, **options):
        time.sleep(self.latency)
        return super()._generate(messages, **options)

    async def _agenerate(self, messages, *_, **options):
        await asyncio.sleep(self.latency)
        return super()._generate(messages, **options)


@declare(read_only=True)
def search(query: str):
    """Find passages."""
    return [{"title": query, "source": f"{query}.txt", "text": f"The lighthouse history: {query}."}]


def says(template: str):
    """Each `{n}` is a new number, so that no reply is dropped as a duplicate."""
    return lambda call: template.format(n=next(serial))


def acts(searches: int):
    def reply(call):
        verb = "search" if call.text.count("The lighthouse history") < searches else "finish"
        return f"Action: {verb}[item {next(serial)}]"

    return reply


FAILS = says("Critique: Not yet.\nScore: 0")
THOUGHTS = {
    "proposer": says("\n".join(f"- Step {{n}}{letter}" for letter in "abcde")),
    "sampler": says("Step {n}"),
    "rater": says("likely"),
    "voter": says("Best: 1"),
    "finisher": says("Answer: {n}"),
    "judge": FAILS,
}
STORM = {
    "planner": says("Topic: lighthouse"),
    "perspectives": says("- A keeper, who asks.\n- A sailor, who asks.\n- A mason, who asks."),
    "question": says("What of part {n}?"),
    "queries": says("part {n}"),
    "expert": says("It is old [1]."),
    "outline": says("## History"),
    "revise": says("\n".join(f"## Lighthouse history {letter}" for letter in "ABCDEF")),
    "section": says("It was built in year {n} [1]."),
    "lead": says("It is old [1]."),
}

# The pattern, its settings, its script, and the number of calls in its longest chain.
SCENARIOS = [
    ("reflection", {}, {"critic": FAILS, None: says("Draft {n}")}, 3 * 2),
    # Three trials of a search, an answer and a verdict, with two lessons between them.
    ("reflexion", {}, {"text_agent": acts(1), "judge": FAILS, None: says("Lesson {n}")}, 3 * 3 + 2),
    # At each of four depths, proposals and then ratings.
    ("tree_of_thoughts", {"beam": 5, "branches": 5}, THOUGHTS, 4 * 2),
    ("tree_of_thoughts", {"proposer": "sample", "rater": "vote", "ratings": 5}, THOUGHTS, 4 * 2),
    (
        "tree_of_thoughts",
        {"search": "depth_first", "branches": 5, "ratings": 3, "max_expansions": 4},
        THOUGHTS,
        4 * 2,
    ),
    # Rollouts of three and two expansions, each of samples and then ratings, and lessons between.
    (
        "lats",
        {"branches": 5, "max_rollouts": 2},
        {"text_sampler": acts(2), "rater": says("Score: 5"), "judge": FAILS, None: says("No {n}")},
        (3 + 2) * 2 + 1,
    ),
    ("self_discover", {}, {None: says("1. Look.")}, 4),
    # Topic and perspectives; three turns of question, queries and reply; outlines, sections, lead.
    ("storm", {}, STORM, 2 + 3 * 3 + 4),
]


def timed(graph, way: str) -> tuple[float, int]:
    started = time.perf_counter()
    output = graph.invoke(TASK) if way == "sync" else asyncio.run(graph.ainvoke(TASK))
    return time.perf_counter() - started, output["usage"]["model_calls"]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.5, help="seconds for each model call")
    parser.add_argument("--repeats", type=int, default=1, help="the median of these is shown")
    args = parser.parse_args()
    print("| Pattern | Settings | Calls | Chain | Sync | Async |\n|---|---|---|---|---|---|")
    ratios = []
    for name, settings, script, chain in SCENARIOS:
        model = SlowModel(script)
        graph = factory(name)(model, [search], **settings)
        _, calls = timed(graph, "sync")  # With no latency, to load what is loaded only once.
        model.latency = args.latency
        for way in ("sync", "async"):
            seconds = statistics.median(timed(graph, way)[0] for _ in range(args.repeats))
            ratios.append(seconds / (chain * args.latency))
        shown = ", ".join(f"{key}={value}" for key, value in settings.items()) or "defaults"
        print(f"| `{name}` | {shown} | {calls} | {chain} | {ratios[-2]:.2f} | {ratios[-1]:.2f} |")
    # A ratio below 1 means that a chain is miscounted.
    return all(1 <= ratio <= TARGET for ratio in ratios)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
