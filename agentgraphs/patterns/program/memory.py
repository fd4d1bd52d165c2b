"""Keeping a thread's variables and inputs in the state, from one turn to the next.

Each is stored under its turn's id and its name. A turn reads only those of earlier turns, so that
replaying its programs always starts from the same values.
"""

import json
import re
from typing import Any

from agentgraphs.core.exact import encode
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.saving import checkpointer
from agentgraphs.core.state import Update
from agentgraphs.patterns.program.state import (
    ProgramState,
    functions_of,
    inputs_of,
    is_saved,
    untrusted_of,
)
from agentgraphs.program.check import writers_in
from agentgraphs.program.programs import Programs
from agentgraphs.program.recipes.file import recipe_in
from agentgraphs.program.replay import first_kept
from agentgraphs.program.shapes import of_values
from agentgraphs.program.variables import (
    UNBOUND,
    Variable,
    Variables,
    names_set_by,
    over_the_limit,
    stored,
    text_of,
)

_INPUT = "inputs."


def has_later_turns(run: Run) -> bool:
    """False with no checkpointer, and in a graph that is another's tool or executor."""
    has_thread = "ledger_start" in run.turn and checkpointer() is not None
    return has_thread or "keeps_variables" in run.turn


def earlier_variables(state: ProgramState, run: Run) -> dict[str, Variable]:
    """The variables that earlier turns have left, and that this turn may use."""
    untrusted = set(untrusted_of(state, run))

    def is_tracked(one: Variable) -> bool:
        """False if the untrusted tools have changed, so that the guard might now overlook it."""
        was_untrusted = set(one["guarded"]).intersection(one["sources"])
        return not untrusted or was_untrusted <= untrusted <= set(one["guarded"])

    latest = _latest(state, but_for=run.turn["id"]).items()
    return {name: one for name, (_, one) in latest if one["kind"] != "dropped" and is_tracked(one)}


def programs_of(state: ProgramState, run: Run, source: str) -> Programs:
    """`source`, after this turn's earlier programs and the variables that they use."""
    rounds = state["rounds"]
    sources = [*(one["source"] for one in rounds[first_kept(rounds) :]), source]
    # A saved program or a recipe must do the same in any thread.
    stands_alone = is_saved(state) or recipe_in(source)
    variables = {} if stands_alone else earlier_variables(state, run)
    return Programs.after(variables, sources, functions_of(state, run))


def functions_defined(state: ProgramState, run: Run) -> list[str]:
    """The names of the functions that the thread's programs have defined so far."""
    kept = (one for one in earlier_variables(state, run).values() if one["kind"] == "code")
    sources = [*map(text_of, kept), *(one["source"] for one in state["rounds"])]
    return re.findall(r"^[ \t]*def (\w+)", "\n".join(sources), re.MULTILINE)


def all_inputs(state: ProgramState, run: Run) -> dict[str, Any]:
    """The programs' `inputs`: this turn's, and for a planned program those of earlier turns too."""
    functions, earlier = functions_of(state, run), dict[str, Any]()
    for name, one in {} if is_saved(state) else earlier_variables(state, run).items():
        if name.startswith(_INPUT):
            earlier |= functions.inputs_from(*json.loads(text_of(one)))
    return earlier | functions.inputs_from(inputs_of(run), run.turn.get("input_types"))


def at_risk(state: ProgramState, run: Run, source: str) -> list[str]:
    """The stored variables that would be out of date if this program wrote and never finished."""
    latest = _latest(state)
    if not latest or not writers_in(programs := programs_of(state, run, source)):
        return []
    names = names_set_by(programs.sources)
    return [name for name, (_, one) in latest.items() if name in names and one["kind"] == "data"]


def without_stale_variables(state: ProgramState) -> ProgramState:
    """The state as a turn starts, without what an abandoned or crashed program may have changed."""
    exchanges = list((state.get("_thread_exchanges") or {}).values())
    stale = exchanges[-1].get("at_risk", ()) if exchanges else ()
    kept = {key: one for key, one in _stored(state).items() if key.partition("/")[2] not in stale}
    return {**state, "_thread_variables": kept}


def as_turn_starts(state: ProgramState, run: Run) -> Update:
    """Store this turn's inputs, and delete the values that the last turn replaced or dropped."""
    if not has_later_turns(run):
        return {}
    before, state = _stored(state), without_stale_variables(state)
    live = {key for key, one in _latest(state).values() if one["kind"] != "dropped"}
    changes: dict[str, Variable | None] = dict.fromkeys(before.keys() - live)
    inputs = functions_of(state, run).inputs_from(inputs_of(run), run.turn.get("input_types"))
    given = {
        _INPUT + name: stored("data", json.dumps(encode({name: value})), of_values([value]))
        for name, value in inputs.items()
    }
    changes |= keeping(state, run, given)[0].get("_thread_variables", {})
    return {"_thread_variables": changes} if changes else {}


def keeping(state: ProgramState, run: Run, new: Variables) -> tuple[Update, dict[str, Variable]]:
    """The update that stores these variables within the limits, and the changes that it makes."""
    now = {name: one for name, (_, one) in _latest(state).items()}
    new = {name: one | {"guarded": untrusted_of(state, run)} for name, one in new.items()}
    # A name that was never given a value, such as that of a loop with no items, was not deleted.
    new = {name: one for name, one in new.items() if name in now or one["type"] != UNBOUND["type"]}
    wanted = new | over_the_limit(now, new)
    changes = {name: one for name, one in wanted.items() if now.get(name) != one}
    by_key = {f"{run.turn['id']}/{name}": one for name, one in changes.items()}
    return {"_thread_variables": by_key} if changes else {}, changes


def _latest(state: ProgramState, but_for: str = "") -> dict[str, tuple[str, Variable]]:
    """Each name's latest key and value, oldest first, leaving out those of one turn."""
    latest: dict[str, tuple[str, Variable]] = {}
    for key, one in _stored(state).items():
        turn, _, name = key.partition("/")
        if turn != but_for:
            latest.pop(name, None)
            latest[name] = key, one
    return latest


def _stored(state: ProgramState) -> dict[str, Variable]:
    return state.get("_thread_variables") or {}
