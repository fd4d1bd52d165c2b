"""How an executor's prompt grows over 100 steps, with recall and with every result pasted in.

python benchmarks/long_plans.py CORPUS.jsonl

Each step's result is a paragraph of the corpus (rows with "title" and "text"). The last step asks
about step 2's title. The model is scripted, as only the prompts are measured.
"""

import json
import statistics
import sys
from pathlib import Path

from agentgraphs import create_plan_execute
from agentgraphs.testing import ScriptedModel

STEPS = 100


def measure(rows: list[dict[str, str]], **settings: int) -> tuple[float, bool]:
    """Step 100's prompt over step 10's, and whether it holds step 2's result."""
    titles = [row["title"] for row in rows]
    tasks = [*(f"Read about {title}" for title in titles[:-1]), f"Sum up what {titles[1]} is"]
    plan = "\n".join(f"{number}. {task}" for number, task in enumerate(tasks, 1))
    results = [row["text"] for row in rows]
    model = ScriptedModel({"planner": plan, "agent": results, "solver": "Answer: done"})
    create_plan_execute(model, replan="never", **settings).invoke({"task": "Do the reading."})
    prompts = [call.text for call in model.calls if call.prompt == "agent"]
    return len(prompts[STEPS - 1]) / len(prompts[9]), results[1][:80].strip() in prompts[-1]


def main(corpus: str) -> None:
    with Path(corpus).open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    plans = [rows[start : start + STEPS] for start in range(0, len(rows) - STEPS + 1, STEPS)]
    for name, settings in {"recall=8": {}, "every result": {"recall": STEPS}}.items():
        ratios, kept = zip(*(measure(plan, **settings) for plan in plans), strict=True)
        print(
            f"{name}: median ratio {statistics.median(ratios):.2f}, highest {max(ratios):.2f}, "
            f"step 2 kept in {sum(kept)} of {len(kept)}"
        )


if __name__ == "__main__":
    main(sys.argv[1])
