"""For hugginggpt, whose worked plans pass files between kinds of expert."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from agentgraphs.core.prompt.template import Example, Small
from agentgraphs.core.state import Step
from agentgraphs.core.toolbox import LLM, Toolbox
from agentgraphs.patterns.hugginggpt.experts import Kind, kinds_of
from agentgraphs.patterns.hugginggpt.workspace import is_file_type
from agentgraphs.patterns.small import Wording
from agentgraphs.patterns.small.worked_plans import sample_call, worked_plans
from agentgraphs.plan.write import write_plan

_EXAMPLES = 3

# Shows how a file is passed when no expert may be shown. A copy of it is refused and repaired.
_MADE_UP = "sharpening"
_FILE_ONLY: Example = {
    "task": "Sharpen this picture.",
    "files": "Files:\n#input.image1: image, sample",
    "reply": f"Plan: Sharpen a picture.\n#E1 = {_MADE_UP}[#input.image1]",
}


def _worked_typed_plans(toolbox: Toolbox) -> list[Example]:
    """Examples made from the kinds that only read, each asked for in its description's words."""
    every = kinds_of(toolbox)
    kinds = {n: kind for n, kind in every.items() if all(e.read_only for e in kind.experts)}
    typed = [name for name, kind in kinds.items() if kind.takes]
    plain = {name: kind.tool for name, kind in kinds.items() if not kind.takes and kind.tool != LLM}
    # Two kinds together, to show that a request may need several steps, and the rest alone.
    requests = [typed[:2], *([name] for name in typed[2:])] if typed else []
    examples = [*worked_plans(plain), *(_example(names, kinds) for names in requests[:_EXAMPLES])]
    takes_files = any(is_file_type(t) for kind in every.values() for t in kind.takes.values())
    if takes_files and not typed and _MADE_UP not in every:
        examples.append(_FILE_ONLY)
    return examples or worked_plans({n: replace(t, read_only=False) for n, t in toolbox.items()})


def _example(names: Sequence[str], kinds: Mapping[str, Kind]) -> Example:
    steps: list[Step] = []
    files: dict[str, str] = {}
    for name in _with_makers(names, kinds):
        kind, args = kinds[name], sample_call(kinds[name].tool)[1]
        for parameter, wanted in kind.takes.items():
            made = [step["id"] for step in steps if kinds[step["tool"]].gives == wanted]
            if is_file_type(wanted):
                args[parameter] = f"#input.{wanted}1"
                files[wanted] = f"#input.{wanted}1: {wanted}, sample"
            elif made:
                args[parameter] = f"#{made[-1]}"
        steps.append(
            Step(id=f"E{len(steps) + 1}", purpose=_wish(kind), tool=name, args=args, after=[])
        )
    return {
        "task": " and ".join(_wish(kinds[name])[:-1] for name in names).capitalize() + ".",
        "files": "\n".join(["Files:", *files.values()]) if files else "",
        "reply": write_plan(
            steps, "rewoo", {name: kind.tool.schema for name, kind in kinds.items()}
        ),
    }


def _with_makers(names: Sequence[str], kinds: Mapping[str, Kind]) -> Iterator[str]:
    """The kinds, after any that make the data they take."""
    takes = {wanted for name in names for wanted in kinds[name].takes.values()}
    data = sorted(wanted for wanted in takes if wanted != "text" and not is_file_type(wanted))
    makers = [next((n for n, kind in kinds.items() if kind.gives == wanted), "") for wanted in data]
    return filter(None, dict.fromkeys([*makers, *names]))


def _wish(kind: Kind) -> str:
    return " ".join(kind.tool.description.split()).split(". ")[0].removesuffix(".") + "."


SMALL_HUGGINGGPT = Wording(
    planner=Small(
        system="""\
Split the task into steps for experts. Cover every part of it. Give each step two lines:
Plan: what it is for
#E1 = kind[input]
A later input can use the result as #E1. Name the arguments if there are several: kind[a=1, b=#E1]
Steps have no conditions: all of them run. Write #!E1 for the plain text "#E1".
If no expert is needed, write no steps. The kinds of step:
{tools}""",
        examples=_worked_typed_plans,
    ),
    solver=Small(
        system="Experts have worked on the task. Reply to the user from their results, in a few "
        "plain sentences that cover every part of the task. If a step failed, say so. "
        "Invent nothing.",
        user="Results:\n{results}\n\nTask: {task}\nReply in plain sentences, not in JSON.",
    ),
)
