"""Make a release's fixtures: `python -m tests.released.record X_Y`, with that release's code.

Until a release is published, the command replaces its fixtures. Then add it to `PUBLISHED`: its
fixtures stand for what users hold, so if a test here fails, mend the source. The tests take up the
files of every release. A later release may add scenarios, but must keep those that are there.
"""

import json
import lzma
import re
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from langgraph.types import Command

from agentgraphs import ModelError, read_changes
from tests.released import shop
from tests.released.command import stored_command
from tests.released.files import write_files
from tests.released.fixtures import FOLDER
from tests.released.lessons import stored_lessons
from tests.released.scenarios import CONVERSATION, ONLY_IN_0_2, SCENARIOS, TURNS
from tests.released.threads import (
    APPROVE,
    THREAD,
    Agent,
    KillPoint,
    database,
    dump,
    outcome,
    plain,
    request,
)

PUBLISHED = ("0_1", "0_2", "0_3")


def start(agent):
    """Send each turn's input, and return the last output."""
    return [agent.graph.invoke(given, THREAD) for given in agent.scenario.inputs][-1]


def stop_part_way(scenario):
    """Returns the database, the calls that were made, and the pauses that are left open."""
    with database() as saver:
        agent = Agent(scenario, saver, fails=True, recording=True)
        agent.calls = KillPoint(scenario.killed_at, saver)
        if scenario.killed_at:
            start(agent)
            return *agent.calls.left, []
        with suppress(ModelError):
            pauses = start(agent)["__interrupt__"]
            while due := [p for p in pauses if any(w in request(p) for w in scenario.approved)]:
                decision = {pause.id: APPROVE for pause in due} if scenario.by_id else APPROVE
                pauses = agent.graph.invoke(Command(resume=decision), THREAD)["__interrupt__"]
            return dump(saver), agent.calls, pauses
        assert scenario.fails_at
        return dump(saver), agent.calls, []


def stopped_thread(scenario):
    """The thread, and what the same run does if nothing but a required pause stops it."""
    needs_approval = scenario.pattern in ("lats", "reflexion")  # These refuse any other write.
    with database() as saver:
        straight = Agent(scenario, saver, stops=needs_approval, recording=True)
        output = start(straight)
        if pauses := output.get("__interrupt__"):
            output, _ = straight.finish(pauses, straight.graph.invoke)
    stored, calls, pauses = stop_part_way(scenario)
    with database(stored) as saver:
        agent = Agent(scenario, saver, recording=True)
        state = agent.graph.get_state(THREAD)
        thread = {
            "dump": stored,
            "state": plain(state.values),
            "next": list(state.next),
            "pauses": {pause.id: request(pause) for pause in pauses},
            "changes": read_changes(agent.graph, THREAD),
            "calls_made": sorted(calls),
            "calls_in_all": sorted(straight.calls),
            "outcome": outcome(output),
            "asked": agent.finish(pauses, agent.graph.invoke)[1],
        }
    # After an approval, a program makes its reads again, to see whether the data has changed.
    again = Counter(calls + agent.calls) - Counter(straight.calls)
    reads = scenario.settings.get("read_only", ()) if scenario.pattern == "program" else ()
    assert all(call.split("(")[0] in reads for call in again), f"The resume repeated {again}."
    return thread | {"rechecked": dict(again)}


def finished_thread():
    with database() as saver:
        graph = Agent(CONVERSATION, saver).graph
        for task in TURNS:
            graph.invoke({"task": task}, THREAD)
        return {
            "dump": dump(saver),
            "state": plain(graph.get_state(THREAD).values),
            "history": [plain(past.values)["messages"] for past in graph.get_state_history(THREAD)],
        }


def shop_thread(make):
    with database() as saver:
        stored = make(saver)
    return {"dump": stored, "changes": shop.changes_in(stored)}


def stored_files(folder):
    write_files(folder)
    return {path.name: path.read_text("utf-8") for path in sorted(folder.glob("[!.]*"))}


def fixtures():
    stopped = {n: stopped_thread(one) for n, one in SCENARIOS.items() if n not in ONLY_IN_0_2}
    with TemporaryDirectory() as for_files, TemporaryDirectory() as for_command:
        return {
            "patterns": {"stopped": stopped, "finished": finished_thread()},
            "files": stored_files(Path(for_files)),
            "shop": {make.__name__: shop_thread(make) for make in shop.THREADS},
            "command": stored_command(Path(for_command)),
            "lessons": stored_lessons(),
        }


def check_names_no_path(kind, text):
    """A dump holds its checkpoints in hexadecimal, so those are decoded first."""
    blobs = b" ".join(map(bytes.fromhex, re.findall(r"X'([0-9A-F]+)'", text)))
    for folder in (FOLDER.parents[1], Path.home(), sys.prefix, gettempdir()):
        if f"{folder}/".encode() in text.encode() + blobs:
            sys.exit(f"Nothing was written, because the fixture of {kind} names {folder}.")


if __name__ == "__main__":
    version = sys.argv[1]
    if version in PUBLISHED:
        sys.exit(f"{version} is published, so its fixtures are never made again.")
    texts = {kind: json.dumps(content) for kind, content in fixtures().items()}
    for kind, text in texts.items():
        check_names_no_path(kind, text)
    for kind, text in texts.items():
        (FOLDER / f"{kind}_{version}.json.xz").write_bytes(lzma.compress(text.encode()))
