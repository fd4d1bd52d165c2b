"""The CPU that a write costs, beside the same calls under LangChain's `create_agent`.

    python benchmarks/writes.py

Each run makes its calls one after another, on a SQLite file, with a scripted model.
"""

import argparse
import tempfile
import time
import uuid
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver

from agentgraphs import create_program, create_react, create_rewoo
from agentgraphs.testing import ScriptedModel, tool_calls


def pay(n: int) -> str:
    """Pay."""
    return "Paid."


def builders(calls):
    def act(call):
        done = sum(message.type == "tool" for message in call.messages)
        return tool_calls(("pay", {"n": done})) if done < calls else "Done."

    def planning(plan):
        return ScriptedModel(lambda call: plan if call.prompt == "planner" else "Done.")

    steps = "\n".join(
        f"#E{n} = pay[{n}]" + f" after #E{n - 1}" * (n > 1) for n in range(1, calls + 1)
    )
    source = f"```python\nfor n in range({calls}):\n    pay(n)\nanswer('Done.')\n```"
    return {
        "create_agent": (create_agent, ScriptedModel(act, tool_calling=True)),
        "react": (create_react, ScriptedModel(act, tool_calling=True)),
        "rewoo": (create_rewoo, planning(steps)),
        "program": (create_program, planning(source)),
    }


def cpu_ms(graph):
    config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": 1_000}
    started = time.process_time()
    graph.invoke({"messages": [("user", "Pay.")]}, config)
    return (time.process_time() - started) * 1_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20)
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        SqliteSaver.from_conn_string(str(Path(folder) / "threads.db")) as saver,
    ):
        graphs = {}
        for name, (create, model) in builders(args.calls).items():
            graphs[name] = create(model, [pay], checkpointer=saver)
            if name != "create_agent":
                reading = create(model, [pay], checkpointer=saver, read_only=["pay"])
                graphs[f"{name}, as reads"] = reading
        runs = [{name: cpu_ms(graph) for name, graph in graphs.items()} for _ in range(args.runs)]
    least = {name: min(run[name] for run in runs) / args.calls for name in graphs}
    for name, each in least.items():
        print(f"{name:20} {each:5.2f} ms of CPU a call, {each / least['create_agent']:.2f} times")


if __name__ == "__main__":
    main()
