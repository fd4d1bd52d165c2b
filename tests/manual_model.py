"""A model for the manual's commands, behind the OpenAI stand-in.

Its plans are scripted, but every fact in its answers comes from a tool that really ran.
"""

import json

from agentgraphs.testing import tool_calls
from tests.support_model import AGAIN, support_reply
from tests.test_shop_example import BY_COUNTRY, LAMP, ONLY_GERMANY, REFUND, REPORT

# Words of a task, and the program for it.
PROGRAMS = {
    "latest Kestrel Cup": 'answer(search(query="Kestrel Cup")[0]["text"])',
    "premier of Westmarch": 'answer(search(query="Westmarch")[0]["text"])',
    "How old is she": 'answer(search(query="Maren Oakhurst age")[0]["text"])',
    "weather in": 'answer(search(query="weather in " + inputs["city"])[0]["text"])',
    "Ada Ashgrove's orders": REFUND,
    "Bram Ashgrove writes": LAMP,
    "Save overdue.csv": REPORT,
    "Join my spreadsheet": BY_COUNTRY,
    "only for Germany": ONLY_GERMANY,
}
# For an agent that calls tools one by one: each tool's arguments.
ARGUMENTS = {"search": {"query": "Kestrel Cup"}, "door_code": {"door": "north"}}
# The support desk's tasks, in the words that its model knows.
SUPPORT_TASKS = {
    "My lamp came broken. Please refund it.": "Refund A1.",
    "Please refund it.": "Refund A1.",
    "Refund all my orders.": "Refund A1 and A2.",
    "What was its tracking number?": AGAIN,
}


def manual_reply(request):
    messages = request["messages"]
    tools = [tool["function"]["name"] for tool in request.get("tools", [])]
    asked = [message for message in messages if message["role"] == "user"][-1]["content"]
    if "support agent" in str(messages[0]):
        return _support(request)
    if "\nRecipes:\n" in asked:
        return '{"call": {"recipe": "refund_damaged", "arguments": {"customer": "Ada"}}}'
    if asked.endswith("ask for the same thing?"):
        return "yes"
    if "run_python" in tools:
        [program] = [program for task, program in PROGRAMS.items() if task in asked]
        return tool_calls(("run_python", {"code": program}))
    if messages[-1]["role"] == "tool":
        return messages[-1]["content"]
    if request.get("response_format"):
        return '{"total": 5}'
    if tools:
        return tool_calls(*((name, ARGUMENTS[name]) for name in tools if name in ARGUMENTS))
    if "#E1 = " in messages[0]["content"]:
        return "#E1 = calculator[17 * 23]"
    return asked  # A solver's prompt, which holds the results.


def _support(request):
    text = json.dumps(request)
    for task, known in SUPPORT_TASKS.items():
        text = text.replace(task, known)
    return support_reply(json.loads(text))
