"""One engine in a process of its own, for `engine.py`: a task comes in, and its times go out."""

import json
import sys
from contextlib import ExitStack

from timing import bench, timed
from workloads import lookup

MODEL = "gpt-4o-mini"


def peer(class_name: str, prompts: str):
    import agent_patterns.patterns

    role = {"provider": "openai", "model_name": MODEL}
    roles = {"thinking": role, "documentation": role}
    create = getattr(agent_patterns.patterns, class_name)
    agent = create(roles, tools={"lookup": lookup}, prompt_dir=prompts)
    return lambda task: timed(lambda: agent.run(task))


def graph(name: str, way):
    from langchain.agents import create_agent

    from agentgraphs.patterns import factory

    create = create_agent if name == "create_agent" else factory(name)
    built = create(f"openai:{MODEL}", [way.tool])

    def run(task: str):
        result = way.run(built, task)
        return result._replace(output=result.output["messages"][-1].text)

    return run


if __name__ == "__main__":
    name, setting = sys.argv[1:]
    with ExitStack() as stack:
        is_peer = name.endswith("Agent")
        run = peer(name, setting) if is_peer else graph(name, stack.enter_context(bench(setting)))
        for line in sys.stdin:
            print(json.dumps(run(line.strip())), flush=True)
