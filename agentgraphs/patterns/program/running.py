"""The `tool` node of `program`: it runs the latest program, and stores what came of it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from agentgraphs.core.graph.transcript import RESULT_CHARACTERS, exchange, is_abridged
from agentgraphs.core.model.answer import as_output
from agentgraphs.core.model.complete import MAX_EVIDENCE_CHARACTERS
from agentgraphs.core.model.profiles import room_for_evidence
from agentgraphs.core.prompt.evidence import shown
from agentgraphs.core.prompt.replies import reader_for
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.state import Result, Step, Update
from agentgraphs.core.text import as_text, shorten
from agentgraphs.core.tool.change_review import tally
from agentgraphs.core.tool.changes import as_change, current
from agentgraphs.patterns.program.catalog import Catalog
from agentgraphs.patterns.program.conversation import exchange_of, surprises_told, unfinished
from agentgraphs.patterns.program.files import files_to_start_with, keeping_files
from agentgraphs.patterns.program.memory import all_inputs, has_later_turns, keeping, programs_of
from agentgraphs.patterns.program.prompts import PLANNER
from agentgraphs.patterns.program.screen import screened_report, screened_run
from agentgraphs.patterns.program.state import ProgramState, is_saved
from agentgraphs.program.execution import Job, Stage, execute
from agentgraphs.program.offline.recording import setting_of
from agentgraphs.program.recipes.file import recipe_in
from agentgraphs.program.rehearsal import Foreseen
from agentgraphs.program.replay import Round, first_kept
from agentgraphs.program.review import as_planned
from agentgraphs.program.sandbox import MAX_PRINTED, MAX_SECONDS, World

_STALE_ANSWER = "Its answer, which was worded before a person changed a call and may be wrong:"


async def run_program(state: ProgramState, run: Run) -> Update:
    """Run the program in `plan`, or its next stage."""
    # A saved program may have no model, whose context would set the room.
    room = (
        MAX_EVIDENCE_CHARACTERS if is_saved(state) else await room_for_evidence(run, PLANNER.role)
    )
    job = await run.driver.offload(lambda: _job(state, run, room))
    # The worker's prompt, or a tool, may read the conversation.
    stage = await execute(screened_run(state, run), job)
    update: Update = {"steps": stage.steps, "results": stage.results}
    update |= {"_replies": stage.replies} if stage.replies or job.replies else {}
    if not (one := stage.round):
        so_far = Round(source=state["plan"], printed="", error=None, line=None, answered=True)
        report = _report(state, run, stage, so_far, room)
        return update | unfinished(state, run, report) | {"_unfinished": job.place.plan}
    update |= {"rounds": [one]} | ({"_unfinished": ""} if state.get("_unfinished") else {})
    if stage.planned:
        one["complete"], one["rehearsed"] = stage.planned["complete"], stage.planned["calls"]
    if recipe := recipe_in(state["plan"]):
        one["recipe"] = recipe
    if not is_saved(state) and (signatures := _corrections(run, job, stage, one)):
        one["signatures"] = signatures
    if not state["rounds"]:
        only_for = state["plan"] if is_saved(state) else None
        one["setting"] = setting_of(job.world, job.programs.functions, only_for)
    if run.answer_stream and one["printed"] and is_abridged(stage.steps, stage.results):
        text = shorten(shown(one["printed"]), RESULT_CHARACTERS)
        update["messages"] = exchange(run, "print", {}, text, len(state["rounds"]))
    update |= _ending(state, run, stage, one) | _remembering(state, run, stage, one)
    update |= await run.driver.offload(lambda: keeping_files(state, run, one, stage.files))
    # With no later turn, only this turn's planner reads the report, and it writes that afresh.
    report = _report(state, run, stage, one, room) if has_later_turns(run) else ""
    return update | exchange_of(state, run, report, one.get("surprises", ()))


def is_overruled(steps: list[Step], results: Mapping[str, Result]) -> bool:
    """Whether a person edited, replied to or left out a call, so the answer may be stale."""
    return any(
        step.keys() & {"edited", "replied"}
        or results[step["id"]].keys() & {"overruled", "placeholder"}
        for step in steps
    )


def what_was_done(run: Run) -> str:
    """The turn's changes, counted by tool, for an answer that no model words."""
    changes = [as_change(entry) for entry in current(run.ledger.entries)]
    fates = {"Made": ["ok"], "May have been made": ["unknown"], "Not made": ["failed", "rejected"]}
    groups = {fate: [c for c in changes if c["status"] in of] for fate, of in fates.items()}
    return " ".join(
        f"{fate}: {tally(some)}." for fate, some in groups.items() if some or fate == "Made"
    )


def _job(state: ProgramState, run: Run, room: int) -> Job:
    budget, programs = run.meter.budget, programs_of(state, run, state["plan"])
    seconds = min(MAX_SECONDS, run.meter.step_seconds, (budget and budget.seconds) or MAX_SECONDS)
    now, printed = datetime.fromisoformat(state["_now"]), max(MAX_PRINTED, room)
    inputs = all_inputs(state, run)
    # A new sandbox, after one was lost, must not repeat the random ids that the last one made.
    seed = run.turn["id"] + ("" if run.is_old_turn else "+" * first_kept(state["rounds"]))
    world = World(
        now,
        seed,
        inputs,
        seconds,
        printed,
        run.turn.get("zone"),
        files_to_start_with(state, run) if programs.functions.has_files else None,
    )
    place = run.plan_place(state["plan"])
    place = replace(place, plan=state.get("_unfinished") or place.plan)
    # Nobody wrote a saved program or a recipe with this thread's surprises in mind.
    told = set() if is_saved(state) or recipe_in(state["plan"]) else surprises_told(state)
    keeps = has_later_turns(run) and not programs.functions.old_values
    return Job(state["rounds"], programs, world, place, told, keeps, state.get("_replies") or {})


def _corrections(run: Run, job: Job, stage: Stage, one: Round) -> str:
    """The signatures of the tools whose calls failed, or did not fit and so were never made."""
    failed = [s["tool"] for s in stage.steps if stage.results[s["id"]]["status"] == "failed"]
    lines = [one["line"] or 0] if (one["error"] or "").startswith("TypeError") else []
    catalog = Catalog(job.programs.functions, run.hidden_tools)
    return catalog.corrections(one["source"], lines, failed)


def _ending(state: ProgramState, run: Run, stage: Stage, one: Round) -> Update:
    """The program's answer, unless it has none or a person has made it stale."""
    if stage.out_of_budget:
        return {"stop_reason": "budget"}
    if stage.planned:
        return _as_dry_run(run, stage.planned)
    if one.get("refused") == "rejected":
        reason = stage.results[stage.steps[-1]["id"]]["error"]
        return {
            "stop_reason": "rejected",
            "answer": f"{reason} {what_was_done(run).partition(' Not made')[0]}",
        }
    if "answered" not in one:
        return {}
    earlier = [step for step in state["steps"] if step["round"] > len(state["rounds"])]
    if is_overruled([*earlier, *stage.steps], state["results"] | stage.results):
        if not is_saved(state):
            one["printed"] += f"\n{_STALE_ANSWER}\n{as_text(stage.answer)}"
        return {}
    if schema := run.setup.response_format:
        with suppress(ValueError):  # The formatter mends an answer that misses the format.
            return as_output(reader_for(schema)(json.dumps(stage.answer)))
    return {"answer": as_text(stage.answer)}


def _as_dry_run(run: Run, planned: Foreseen) -> Update:
    """The program's own answer would speak of its changes as made, so it is not used."""
    more = "" if planned["complete"] else " More may follow, which depend on how these turn out."
    changes = [as_planned(run, c) for c in planned["changes"] if c["id"] not in planned["made"]]
    text = f"This was a dry run, and nothing was changed. Planned: {tally(changes)}.{more}"
    text += f" The application would refuse them: {why}" if (why := planned.get("refusal")) else ""
    return {"changes": changes, "answer": text, "stop_reason": "done"}


def _remembering(state: ProgramState, run: Run, stage: Stage, one: Round) -> Update:
    """Store the program's variables, and note in its round which are new and which are dropped."""
    update, changes = keeping(state, run, stage.variables)
    if types := {name: v["type"] for name, v in changes.items() if v["kind"] == "data"}:
        one["variables"] = types
    if reasons := {name: v["type"] for name, v in changes.items() if v["kind"] == "dropped"}:
        one["dropped"] = reasons
    return update


def _report(state: ProgramState, run: Run, stage: Stage, one: Round, room: int) -> str:
    rounds, steps = [*state["rounds"], one], [*state["steps"], *stage.steps]
    after: Any = {
        **state,
        "rounds": rounds,
        "steps": steps,
        "results": state["results"] | stage.results,
    }
    return screened_report(after, run).of_round(len(rounds)).render(room)
