"""Office tasks, judged by what a run leaves in a simulated company's tables.

OFFICE_DATA names the folder of WorkBench's tables (Styles et al. 2024) and of tasks.jsonl.
Evaluate with `--environment benchmarks/office.py:office`, with `:guarded_office` to treat mail as
untrusted, or with `:untyped_office` for tools like a third party's. `:crowded_office` adds 250
unrelated tools to those, from the file that OFFICE_EXTRA_TOOLS names. Run this file to choose rows.
"""

import argparse
import inspect
import json
import os
import random
import re
import sys
from collections import Counter
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ValidationError, validate_call

# This file is loaded by its path, from any directory, and must find its neighbours.
sys.path.append(str(Path(__file__).resolve().parent))

from office_sales_tools import Analytics, Customers
from office_tables import TODAY, data_file
from office_tools import Calendar, Directory, Mail, Projects

INSTRUCTIONS = f"It is Thursday {TODAY}, 00:00. Meetings lie between 9:00 and 18:00."
EXTRA_TOOLS = 250
BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
DOMAINS = {
    "calendar": Calendar,
    "email": Mail,
    "project_management": Projects,
    "customer_relationship_manager": Customers,
    "analytics": Analytics,
}
# The phrases of the tools' docstrings that give a result's type or fields.
ABOUT_RESULTS = re.compile(
    r", or a sentence if there are none| Returns \{.*| sent_datetime is .*| Durations are minutes\."
)


class Office:
    """A fresh company for one run of one task, with the tools of the task's domains."""

    def __init__(self, row):
        if unknown := set(row["domains"]) - DOMAINS.keys():
            raise ValueError(f"Unknown domains {sorted(unknown)}. Choose from {list(DOMAINS)}.")
        self.row = row
        domains = [kind() for name, kind in DOMAINS.items() if name in row["domains"]]
        self.tables = [domain.table for domain in domains]
        domains.append(Directory())
        self.read_only = [name for domain in domains for name in domain.reads]
        self.tools = [
            validate_call(getattr(domain, name))
            for domain in domains
            for name in domain.reads + domain.writes
        ]

    def call(self, tool, args):
        return {each.__name__: each for each in self.tools}[tool](**args)

    def changes(self):
        return [table.changes() for table in self.tables]

    def changed(self):
        return any(went or came for went, came in self.changes())

    def is_right(self):
        """Whether the tables and the plots are as the task's own actions leave them."""
        expected = Office(self.row)
        for action in self.row["actions"]:
            expected.call(**action)
        # A few tasks set a cell to what it holds already. Doing nothing must not pass those.
        pairs = zip(self.tables, expected.tables, strict=True)
        updated = all(ours.updated >= theirs.updated for ours, theirs in pairs)
        return updated and self.changes() == expected.changes()


def office(row):
    from agentgraphs.evaluation import Environment

    state = Office(row)
    return Environment(
        tools=state.tools,
        read_only=state.read_only,
        check=lambda output: state.is_right(),
        changed=state.changed,
        needed_writes=len(row["actions"]),
        options={"instructions": INSTRUCTIONS, "today": TODAY},
    )


def guarded_office(row):
    """Mail is untrusted and every call is approved, so `paused` shows how often the guard asks."""
    plain = office(row)
    untrusted = [name for name in Mail.reads if name in plain.read_only]
    return replace(
        plain,
        decide=lambda pause: {"type": "approve"} if pause["type"] == "tool_approval" else None,
        options=plain.options | {"untrusted": untrusted},
    )


def untyped_office(row):
    """The tools do not say what they return, and give their results and errors as text."""
    plain = office(row)
    return replace(plain, tools=[untyped(function) for function in plain.tools])


def untyped(function):
    def call(**args):
        try:
            value = function(**args)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            return f"Error: {'; '.join(faults)}"
        except ValueError as error:
            return f"Error: {error}"
        return value if isinstance(value, str) else json.dumps(value)

    return StructuredTool(
        name=function.__name__,
        description=ABOUT_RESULTS.sub("", " ".join(inspect.getdoc(function).split())),
        args_schema=convert_to_openai_tool(function)["function"]["parameters"],
        func=call,
    )


def crowded_office(row):
    """The untyped tools, shuffled among unrelated ones. To call one of those is an error."""
    plain = untyped_office(row)
    if not (path := os.environ.get("OFFICE_EXTRA_TOOLS")):
        raise ValueError("Set OFFICE_EXTRA_TOOLS to a JSON Lines file of BFCL's rows.")
    tools = [*plain.tools, *islice(unrelated_tools(Path(path).expanduser()), EXTRA_TOOLS)]
    random.Random(0).shuffle(tools)
    return replace(plain, tools=tools)


def unrelated_tools(path):
    """The tools of BFCL's rows, each name once, and then without end as `name_v2` and so on."""
    rows = map(json.loads, filter(str.strip, path.read_text(encoding="utf-8-sig").split("\n")))
    # Providers refuse a dot in a tool's name.
    specs = {tool["name"].replace(".", "_"): tool for row in rows for tool in row["tools"]}
    if not specs:
        raise ValueError(f"{path} has no tools.")

    def refuse(**args):
        raise ValueError("This service is not set up for this company.")

    for version in count(1):
        for name, spec in specs.items():
            yield StructuredTool(
                name=name if version == 1 else f"{name}_v{version}",
                description=spec["description"],
                args_schema=json.loads(json.dumps(spec["parameters"]), object_hook=with_json_type),
                func=refuse,
            )


def with_json_type(schema):
    kind = schema.get("type")
    return schema | {"type": BFCL_TYPES.get(kind, kind)} if isinstance(kind, str) else schema


def sample(per_kind, skip=0, need_action=False):
    """The first tasks of each kind after skipping some, in the file's order."""
    if per_kind < 1 or skip < 0:
        raise ValueError("--per-kind must be at least 1, and --skip at least 0.")
    seen = Counter()
    with data_file("tasks.jsonl").open(encoding="utf-8-sig") as lines:
        for row in map(json.loads, filter(str.strip, lines)):
            if row["actions"] or not need_action:
                seen[row["kind"]] += 1
                if skip < seen[row["kind"]] <= skip + per_kind:
                    yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    command = parser.add_subparsers(required=True).add_parser("sample", help=sample.__doc__)
    command.add_argument("--per-kind", type=int, required=True, help="tasks to take of each kind")
    command.add_argument("--skip", type=int, default=0, help="tasks to skip first, of each kind")
    command.add_argument(
        "--need-action", action="store_true", help="count only the tasks that need a write"
    )
    try:
        for row in sample(**vars(parser.parse_args())):
            print(json.dumps(row))
    except ValueError as error:
        parser.error(str(error))
