"""A chat client that behaves as Agent Chat UI was seen to in a browser, over LangGraph's SDK."""

import uuid


class ChatClient:
    """It shows the latest state that it was streamed, and the thread's history once a run ends."""

    def __init__(self, client, graph):
        self.client, self.graph = client, graph
        self.thread = client.threads.create()["thread_id"]
        self.head, self.shown = None, []

    def say(self, text, *, stop=False):
        """With `stop`, the user cancels. The run goes on, but the client never reads its end."""
        last = self.shown[-1] if self.shown else {}
        made_up = [made_up_result(call) for call in last.get("tool_calls", ())]
        messages = [*made_up, {"type": "human", "id": str(uuid.uuid4()), "content": text}]
        self._run(stop, input={"messages": messages}, stream_subgraphs=True)

    def decide(self, *decisions):
        assert self.buttons
        said = [{"type": one} if isinstance(one, str) else one for one in decisions]
        self._run(False, input={}, command={"resume": {"decisions": said}})

    @property
    def buttons(self):
        """The arguments of the calls to decide on. None are drawn under the user's message."""
        pauses = [pause for task in self.head["tasks"] for pause in task["interrupts"]]
        if not pauses or self.shown[-1]["type"] == "human":
            return []
        [pause] = pauses
        return [action["args"] for action in pause["value"]["action_requests"]]

    def _run(self, stop, **run):
        checkpoint = self.head and {"checkpoint_id": self.head["checkpoint_id"]}
        modes = ["values", "messages-tuple"]
        stream = self.client.runs.stream(
            self.thread, self.graph, stream_mode=modes, checkpoint=checkpoint, **run
        )
        before = {message["id"] for message in self.shown if message["type"] == "human"}
        states = []
        for event in stream:
            mode, *namespace = event.event.split("|")
            assert mode != "error", event.data
            if mode == "messages":
                assert event.data[0]["id"] != "__remove_all__", "The chat went blank."
            # A graph inside a node named `tools` is taken for a subagent, and is not shown.
            elif mode == "values" and not any(part.startswith("tools:") for part in namespace):
                states.append(event.data.get("messages", []))
        asked = {message["id"] for message in run["input"].get("messages", ())}
        for state in states:
            users = {message["id"] for message in state if message["type"] == "human"}
            assert users and users <= before | asked, "Something else replaced the chat."
        if stop:
            self.shown = next((one for one in states if one[-1].get("tool_calls")), states[0])
        else:
            [self.head] = self.client.threads.get_history(self.thread, limit=1)
            self.shown = self.head["values"]["messages"]


def made_up_result(call):
    """What the client sends with the next message for a call that it has seen no result of."""
    about = {"id": f"do-not-render-{uuid.uuid4()}", "tool_call_id": call["id"]}
    return {"type": "tool", "name": call["name"], "content": "It worked.", **about}
