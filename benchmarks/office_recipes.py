"""Learn a recipe for each kind of office task, then have a small model choose among them all.

    python benchmarks/office_recipes.py learn TASKS.jsonl FOLDER --model LARGE
    python benchmarks/office_recipes.py choose OTHER_TASKS.jsonl FOLDER --model SMALL --out FILE

With --withhold, each task's own recipe is taken away. No planner steps in when none is chosen, so
the figures are those of the recipes alone. Each choice that is then not run is logged, with the
reason. `office.py sample` writes the files of tasks.
"""

import argparse
import json
import logging
import shutil
import tempfile
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from office import DOMAINS, office

from agentgraphs import InputError, PlanError, create_program, learn
from agentgraphs.evaluation import evaluate
from agentgraphs.testing import ScriptedModel

KINDS = "kinds.json"


def good_run(rows, model):
    """The first right run, trying those tasks first that need an action."""
    for row in sorted(rows, key=lambda row: not row["actions"]):
        world = office(row)
        graph = create_program(model, world.tools, read_only=world.read_only, **world.options)
        output = graph.invoke({"task": row["question"]})
        if world.check(output):
            return output
    raise InputError("No run was right.")


def learn_kinds(rows, folder, model):
    index = folder / KINDS
    files = json.loads(index.read_text()) if index.exists() else {}
    for kind, of_kind in groupby(rows, key=lambda row: str(row["kind"])):
        try:
            if kind not in files:
                files[kind] = learn(good_run(of_kind, model), model, into=folder).name
                index.write_text(json.dumps(files))
        except (InputError, PlanError) as error:
            print(f"Kind {kind}: {error}")


def choose(rows, folder, model, out, withhold):
    files = json.loads((folder / KINDS).read_text())

    def with_recipes(row):
        world = office(row | {"domains": list(DOMAINS)})  # Every tool, so every recipe is offered.
        scratch = tempfile.TemporaryDirectory()
        withheld = [files[str(row["kind"])]] if withhold and str(row["kind"]) in files else []
        offered = Path(scratch.name, "recipes")
        shutil.copytree(folder, offered, ignore=shutil.ignore_patterns(*withheld))
        return replace(world, options=world.options | {"recipes": offered}, close=scratch.cleanup)

    def recipes_alone(model, tools, **options):
        declines = ScriptedModel(lambda call: "No recipe did it.")
        return create_program(declines, tools, models={"chooser": model}, **options)

    settings = {"withhold": withhold}
    patterns = {"recipes": recipes_alone}
    return evaluate(rows, patterns, model, environment=with_recipes, out=out, settings=settings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["learn", "choose"])
    parser.add_argument("tasks", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--withhold", action="store_true")
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.tasks.read_text("utf-8-sig").splitlines() if line]
    if args.command == "learn":
        learn_kinds(rows, args.folder, args.model)
    else:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("agentgraphs.recipes").setLevel(logging.INFO)
        print(choose(rows, args.folder, args.model, args.out, args.withhold))
