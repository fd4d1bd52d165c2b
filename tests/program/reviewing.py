"""A person who reviews a generated program, and the faults that they could meet."""

import ast
import asyncio
import random
import re
from collections import Counter
from dataclasses import dataclass

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_program
from agentgraphs.testing import ScriptedModel
from tests.program.jobs import READS, Store, Writer, in_plain_python, reply_to
from tests.program.shop import APPROVE, code

THREAD = {"configurable": {"thread_id": "1"}}
WRITES = ["put", "note", "charge"]
MOST_PAUSES = 80
_PLACEHOLDER = re.compile(r"<result of (\w+)((?:\[[^]]+\])*)>")


@dataclass
class Sitting:
    """One pause, and the writes between its decision and the next pause."""

    shown: list
    approved: list
    is_complete: bool
    made: list
    is_last: bool
    saw_a_write: bool


class Job:
    """One generated program in one graph. The seed picks the program, the data and the options."""

    def __init__(self, seed, source=None, tools=None, **options):
        self.seed, self.source = seed, source or Writer(seed).program()
        self.chance, self.store = random.Random(f"person {seed}"), Store(seed)
        self.is_async = bool(seed % 2)
        script = {"planner": lambda _: code(self.source), "worker": lambda c: reply_to(c.question)}
        script |= {"replan": lambda _: "I give up.", "solver": lambda _: "Explained."}
        self.model = ScriptedModel(script)
        untrusted = {"untrusted": ["rate"]} if seed % 3 == 0 else {}
        options = {"checkpointer": InMemorySaver(), "read_only": READS} | untrusted | options
        self.graph = create_program(self.model, tools or self.store.tools, **options)

    def invoke(self, given):
        if self.is_async:
            return asyncio.run(self.graph.ainvoke(given, THREAD))
        return self.graph.invoke(given, THREAD)

    def review(self, *, skips=0, changes=0):
        """Run to the end. In the first pauses, leave changes out, or change the data."""
        store, sittings = self.store, []
        self.output = self.invoke({"task": "Go."})
        self.early = [*store.writes]
        while (pauses := self.output.get("__interrupt__")) and len(sittings) < MOST_PAUSES:
            request, before = pauses[0].value, len(store.writes)
            store.version += len(sittings) < changes
            store.recent, store.saw_a_write = set(), False
            if request["type"] == "change_review":
                shown, may_skip = request["changes"], len(sittings) < skips
                skip = [self.chance.choice(shown)["id"]] if may_skip else []
                decision, approved = APPROVE | {"skip": skip}, without(shown, skip)
            else:
                shown = approved = [
                    {"tool": p.value["name"], "args": p.value["args"]} for p in pauses
                ]
                decision = {pause.id: APPROVE for pause in pauses}
            self.output = self.invoke(Command(resume=decision))
            made, is_last = store.writes[before:], "__interrupt__" not in self.output
            is_complete = request.get("complete", False)
            sittings.append(Sitting(shown, approved, is_complete, made, is_last, store.saw_a_write))
        return sittings

    def plainly(self):
        return in_plain_python(self.source, Store(self.seed, self.store.version))


def without(changes, skip):
    """The changes that are not skipped, and do not need the result of one that is gone."""
    gone = set(skip)
    for change in changes:
        if gone & {id_ for id_, _ in _PLACEHOLDER.findall(str(change["args"]))}:
            gone.add(change["id"])
    return [change for change in changes if change["id"] not in gone]


def as_made(value, results):
    """What a person takes a shown value to mean, given the results of the changes so far."""

    def look_up(found):
        part = results.get(found[1])
        for key in re.findall(r"\[([^]]+)\]", found[2]) if part else ():
            part = part[ast.literal_eval(key)]
        return part or found[0]

    match value:
        case dict():
            return {key: as_made(inner, results) for key, inner in value.items()}
        case list():
            return [as_made(inner, results) for inner in value]
        case str() if whole := _PLACEHOLDER.fullmatch(value):
            return look_up(whole)
        case str():
            return _PLACEHOLDER.sub(lambda found: str(look_up(found)), value)
    return value


def unapproved(sittings):
    """Each write that is not, in order, one of the changes that were last approved."""
    results = {}
    for sitting in sittings:
        coming = iter(sitting.approved)
        for made in sitting.made:
            for change in coming:
                if (change["tool"], as_made(change["args"], results)) == made.call:
                    results[change["id"]] = made.result
                    break
            else:
                yield f"unapproved: {made.call} was made, but {_calls(sitting.approved)} approved."


def unapproved_calls(sittings):
    """Each write that no single approval covers. One approval covers one call."""
    approvals = Counter()
    for sitting in sittings:
        approvals.update(map(repr, _calls(sitting.approved)))
        for made in sitting.made:
            approvals[repr(made.call)] -= 1
            if approvals[repr(made.call)] < 0:
                yield f"unapproved: {made.call} was made."


def broken_promises(sittings):
    """With unchanged data, all that was approved is made, and nothing follows a complete list."""
    for one in sittings:
        if not all(made.result for made in one.made):  # No rehearsal can know that a write fails.
            continue
        # A partial list may rest on a read that missed a write. It must not be called complete.
        if len(one.made) < len(one.approved) and (one.is_complete or not one.saw_a_write):
            yield f"unmade: of {_calls(one.approved)}, only {len(one.made)} were made."
        elif one.is_complete and not one.is_last:
            yield f"incomplete: {_calls(one.shown)} was marked complete, and more followed."


def unlike_python(job, calls):
    """A program that would fail may be stopped before its writes. Any other makes them all."""
    expected, answers = job.plainly()
    if calls != (expected if answers else expected[: len(calls)]):
        yield f"unlike Python: {calls} were made, and Python makes {expected}."
    elif answers and job.output.get("answer") != "Done.":
        yield f"no answer: {job.output.get('rounds')}"


def paid_twice(job):
    prompts = Counter(call.question for call in job.model.calls if call.prompt == "worker")
    yield from (f"paid twice: {prompt!r}" for prompt, count in prompts.items() if count > 1)


def _calls(changes):
    return [(change["tool"], change["args"]) for change in changes]


def dry_run(seed, source=None):
    options = [{}, {"review_changes": True}, {"approve_tools": WRITES}][seed // 6 % 3]
    job = Job(seed, source, **options, **({} if seed % 5 else {"checkpointer": None}))
    output = job.invoke({"task": "Go.", "dry_run": True})
    if job.store.writes or "__interrupt__" in output:
        yield f"dry run: it paused, or made {job.store.writes}."
    if {change["status"] for change in output["changes"]} - {"planned"}:
        yield f"dry run: it lists {output['changes']}."
    yield from paid_twice(job)


def approving(seed, source=None):
    job = Job(seed, source, review_changes=True)
    sittings = job.review()
    yield from _always(job, sittings, unapproved)
    yield from broken_promises(sittings)
    yield from unlike_python(job, [made.call for made in job.store.writes])


def leaving_out(seed, source=None):
    job = Job(seed, source, review_changes=True)
    sittings = job.review(skips=2)
    yield from _always(job, sittings, unapproved)
    yield from broken_promises(sittings)


def changing_data(seed, source=None):
    job = Job(seed, source, review_changes=True)
    sittings = job.review(changes=1, skips=seed % 4 == 3)
    yield from _always(job, sittings, unapproved)
    yield from broken_promises(sittings[1:])
    if seed % 4 != 3:
        yield from unlike_python(job, [made.call for made in job.store.writes])


def approving_calls(seed, source=None):
    job = Job(seed, source, approve_tools=WRITES)
    sittings = job.review(changes=seed // 2 % 2)
    yield from _always(job, sittings, unapproved_calls)
    yield from unlike_python(job, [made.call for made in job.store.writes])


def _always(job, sittings, check):
    if job.early:
        yield f"unapproved: {job.early} were made before any pause."
    if len(sittings) == MOST_PAUSES:
        yield "endless: the pauses do not end."
    yield from check(sittings)
    yield from paid_twice(job)


STORIES = [dry_run, approving, leaving_out, changing_data, approving_calls]
