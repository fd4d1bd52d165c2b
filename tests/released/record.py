"""Make a release's fixtures: `python -m tests.released.record X_Y`, with that release's code.

A fixture stands for what users hold, so it is never made again: if a test here fails, mend the
source. A later release adds `patterns_X_Y.json.xz` and `files_X_Y.json` beside the earlier ones,
and the tests take up every such file. It may add scenarios, but must keep those that are there.
"""

import json
import lzma
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.types import Command

from agentgraphs import ModelError
from tests.released.files import write_files
from tests.released.scenarios import CONVERSATION, SCENARIOS, TURNS
from tests.released.threads import APPROVE, THREAD, Agent, database, outcome, plain, request


class KillPoint(list):
    """A log of calls that copies the database just before one of them, as a kill would leave it."""

    def __init__(self, call, saver):
        self.call, self.saver, self.left = call, saver, None

    def append(self, call):
        if call == self.call:
            self.left = dump(self.saver), list(self)
        super().append(call)


def dump(saver):
    with saver.lock:
        return "\n".join(saver.conn.iterdump())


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
    """The thread, and what the same run does if nothing but a question stops it."""
    with database() as saver:
        straight = Agent(scenario, saver, stops=False, recording=True)
        output = start(straight)
        if questions := output.get("__interrupt__"):
            output, _ = straight.finish(questions, straight.graph.invoke)
    stored, calls, pauses = stop_part_way(scenario)
    with database(stored) as saver:
        agent = Agent(scenario, saver, recording=True)
        state = agent.graph.get_state(THREAD)
        return {
            "dump": stored,
            "state": plain(state.values),
            "next": list(state.next),
            "pauses": {pause.id: request(pause) for pause in pauses},
            "calls_made": sorted(calls),
            "calls_in_all": sorted(straight.calls),
            "outcome": outcome(output),
            "asked": agent.finish(pauses, agent.graph.invoke)[1],
        }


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


def stored_files():
    with TemporaryDirectory() as folder:
        write_files(Path(folder))
        return {path.name: path.read_text("utf-8") for path in sorted(Path(folder).glob("[!.]*"))}


if __name__ == "__main__":
    folder, version = Path(__file__).parent, sys.argv[1]
    files = stored_files()
    stopped = {name: stopped_thread(scenario) for name, scenario in SCENARIOS.items()}
    threads = {"stopped": stopped, "finished": finished_thread()}
    with lzma.open(folder / f"patterns_{version}.json.xz", "xt", encoding="utf-8") as file:
        json.dump(threads, file)
    with (folder / f"files_{version}.json").open("x", encoding="utf-8") as file:
        file.write(json.dumps(files, indent=2) + "\n")
