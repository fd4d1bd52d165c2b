"""A refund desk, and a model that asks for the same calls of it in any pattern."""

import json
import re

from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import declare
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.standin import as_asked

# `lats` and `storm` need scripts of their own, and the other patterns call no tool.
WRITING = ["program", "react", "rewoo", "llm_compiler", "adaptive", "hugginggpt"]
WRITING += ["plan_execute", "babyagi", "reflexion"]
TASK = {"task": "Make the refunds."}


class Desk:
    def __init__(self, *amounts):
        self.amounts, self.made, self.undone = list(amounts), [], []
        self.model = ScriptedModel(self.reply, tool_calling=True)
        self.saver = InMemorySaver()
        self.on_undo = lambda amount: None

    def tool(self):
        def refund(amount: int) -> dict:
            """Refund an amount."""
            self.made.append(amount)
            return {"receipt": f"R{amount}"}

        def take_back(args, value):
            self.on_undo(args["amount"])
            self.undone.append(value["receipt"])

        return declare(refund, undo=take_back)

    def build(self, name, tools=None, **options):
        tools = tools or [self.tool()]
        if name == "reflexion":  # It may try the task again, so it takes no other kind of write.
            tools = [declare(tool, safe_to_repeat=True) for tool in tools]
        return factory(name)(self.model, tools, **{"checkpointer": self.saver} | options)

    def reply(self, call):
        amounts = [json.dumps(amount) for amount in self.amounts]
        match call.prompt:
            case "agent" if call.messages[-1].type != "tool" and amounts:
                return tool_calls(*(("refund", {"amount": amount}) for amount in self.amounts))
            case "planner" if "sequential Python" in call.text:
                if call.messages[-1].type == "tool":
                    return "Done."
                calls = "".join(f"refund(amount={amount})\n" for amount in amounts)
                return as_asked(call.tools, f"```python\n{calls}answer('done')\n```")
            case "planner" if re.search(r"refund[\[(]", call.messages[0].text):
                return "".join(f"#E{n} = refund[amount={a}]\n" for n, a in enumerate(amounts, 1))
            case "planner":
                return "1. Do it."
            case "judge":
                return "Verdict: pass"
        return "Answer: done"
