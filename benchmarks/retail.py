"""Support conversations: the retail domain of tau-bench (Yao et al. 2024), with a simulated user.

TAU_BENCH names a clone of sierra-research/tau-bench, and RETAIL_USER_MODEL the model that plays
the customer. Run this file to write the rows of a split, and evaluate them with
`--environment benchmarks/retail.py:retail`.
"""

import argparse
import importlib
import json
import os
import sys
from pathlib import Path
from types import ModuleType

from langchain_core.tools import StructuredTool

from agentgraphs.evaluation import Environment, simulated_user

OPENING = "Hello, I need some help."
TABLES = ("orders", "products", "users")
HAND_OVER = "transfer_to_human_agents"
READS = (
    "calculate",
    "find_user_id_by_email",
    "find_user_id_by_name_zip",
    "get_order_details",
    "get_product_details",
    "get_user_details",
    "list_all_product_types",
    "think",
)


def domain_folder():
    if not (clone := os.environ.get("TAU_BENCH")):
        raise ValueError("Set TAU_BENCH to a clone of sierra-research/tau-bench.")
    folder = Path(clone).expanduser().resolve() / "tau_bench" / "envs" / "retail"
    if not folder.is_dir():
        raise ValueError(f"TAU_BENCH names {clone}, which has no folder tau_bench/envs/retail.")
    return folder


def load(name):
    """Import a module of the domain, but not the packages above it, which need litellm."""
    folder = domain_folder()
    packages = ("tau_bench.envs.retail", "tau_bench.envs", "tau_bench")
    for package, path in zip(packages, (folder, *folder.parents), strict=False):
        sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(path)]
    return importlib.import_module(f"{packages[0]}.{name}")


class Store:
    """A fresh database for one run, and tau-bench's tools over it."""

    def __init__(self):
        folder = domain_folder() / "data"
        self.data = {name: json.loads((folder / f"{name}.json").read_bytes()) for name in TABLES}
        self.tools = {tool.name: tool for tool in map(self._tool, load("tools").ALL_TOOLS)}
        self.is_handed_over = False

    def _tool(self, original):
        declared = original.get_info()["function"]

        def call(**args):
            try:
                result = original.invoke(data=self.data, **args)
            except Exception as error:
                return f"Error: {error}"
            self.is_handed_over |= declared["name"] == HAND_OVER
            return result

        return StructuredTool(
            name=declared["name"],
            description=declared["description"],
            args_schema=declared["parameters"],
            func=call,
        )


def is_right(store, row, replies):
    """The database is as the task's own actions leave it, and each expected output was said."""
    expected = Store()
    for action in row["actions"]:
        expected.tools[action["tool"]].func(**action["args"])
    said = [reply.lower().replace(",", "") for reply in replies]
    is_told = all(any(output.lower() in reply for reply in said) for output in row["outputs"])
    return is_told and store.data == expected.data


def retail(row, user_model=None):
    if not (user_model := user_model or os.environ.get("RETAIL_USER_MODEL")):
        raise ValueError("Set RETAIL_USER_MODEL to the model that plays the customer.")
    store = Store()
    customer = simulated_user(user_model, row["brief"], opening=row["question"])
    return Environment(
        tools=list(store.tools.values()),
        read_only=READS,
        check=lambda output: is_right(store, row, output["replies"]),
        changed=lambda: store.data != Store().data,
        needed_writes=sum(action["tool"] not in READS for action in row["actions"]),
        options={"instructions": (domain_folder() / "wiki.md").read_text(encoding="utf-8")},
        user=lambda reply: None if store.is_handed_over else customer(reply),
    )


def rows(split):
    """The tasks of a split, in their own order."""
    tasks = getattr(load(f"tasks_{split}"), f"TASKS_{split.upper()}")
    for number, task in enumerate(tasks):
        yield {
            "id": f"{split}-{number}",
            "question": OPENING,
            "brief": task.instruction,
            "actions": [{"tool": action.name, "args": action.kwargs} for action in task.actions],
            "outputs": task.outputs,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["train", "dev"])
    try:
        for row in rows(parser.parse_args().split):
            print(json.dumps(row))
    except ValueError as error:
        parser.error(str(error))
