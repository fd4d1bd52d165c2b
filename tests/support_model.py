"""A model for examples/support, behind the OpenAI stand-in. It knows only what a request shows."""

import json
import re

from agentgraphs.testing import tool_calls

PRIMARY, FALLBACK = "gpt-4.1", "gpt-4.1-mini"
PRIVATE = ["ada@example.org", "4111 1111 1111 1111"]
WHERE = "I am ada@example.org, and paid with 4111 1111 1111 1111. Where is my lamp?"
AGAIN = "Which tracking number was that?"

_TASK = re.compile(r"Where is my lamp|Which tracking number|Refund ([AB]\d(?: and [AB]\d)*)")


def text_of(request):
    return "\n".join(str(message["content"] or "") for message in request["messages"])


def support_reply(request):
    if request["model"] == PRIMARY:
        raise RuntimeError("The primary model is down.")
    text = text_of(request)
    *_, task = _TASK.finditer(text)
    orders = task[1].split(" and ") if task[1] else []
    calls = [("refund", {"order_id": order}) for order in orders]
    calls += [("list_orders", {})] if "lamp" in task[0] else []
    written = [f"{name}({', '.join(map(repr, args.values()))})" for name, args in calls]
    system = request["messages"][0]["content"]
    if "run_python" in str(request.get("tools")):
        if calls and request["messages"][-1]["role"] != "tool":
            return tool_calls(("run_python", {"code": "".join(f"print({c})\n" for c in written)}))
    elif request.get("tools"):
        if calls and request["messages"][-1]["role"] != "tool":
            return tool_calls(*calls)
    elif "#E1" in system and "refund" in system:
        steps = [f"#E{number} = {call}" for number, call in enumerate(written, 1)]
        return "\n".join(steps) or "No steps are needed."
    refunded = sorted({*re.findall(r"Refunded ([AB]\d)", text)})
    if orders:
        message = "".join(f"Refunded {order}.\n" for order in refunded) + "That is all."
    else:
        message = "Your lamp has the number\n" + re.search(r"TRK-\d+", text)[0]
    if request.get("response_format"):
        return json.dumps({"message": message, "refunded": refunded})
    return f"Answer: {message}" if "Answer:" in system else message
