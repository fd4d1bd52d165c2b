"""Ask the support agent from a terminal. Only the factory differs between the four agents."""

import argparse

from agent import Customer, Reply, build
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_program, create_react, create_rewoo

FACTORIES = {
    "create_agent": create_agent,
    "react": create_react,
    "rewoo": create_rewoo,
    "program": create_program,
}


def ask(agent, user_id: str, text: str, decide) -> Reply:
    config, context = {"configurable": {"thread_id": user_id}}, Customer(user_id)
    result = agent.invoke({"messages": [("user", text)]}, config, context=context)
    while pauses := result.get("__interrupt__"):
        decisions = [decide(action) for action in pauses[0].value["action_requests"]]
        result = agent.invoke(Command(resume={"decisions": decisions}), config, context=context)
    return result["structured_response"]


def decide_at_terminal(action: dict) -> dict:
    agreed = input(f"Allow {action['name']} with {action['args']}? [y/N] ").lower() == "y"
    return {"type": "approve" if agreed else "reject"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("factory", choices=FACTORIES)
    parser.add_argument("text")
    parser.add_argument("--user", default="ada")
    parser.add_argument("--programs", action="store_true", help="add programs to create_agent")
    args = parser.parse_args()
    agent = build(FACTORIES[args.factory], programs=args.programs, checkpointer=InMemorySaver())
    print(repr(ask(agent, args.user, args.text, decide_at_terminal)))
