"""Every pattern through each provider's real client, against that provider's rules."""

import asyncio

import pytest
from pydantic import BaseModel

from agentgraphs import create_program
from tests.contract.cases import code_of, task_for
from tests.providers.hosts import MODELS
from tests.providers.wires import READ
from tests.served_cases import case_reply
from tests.standin import as_asked

pytestmark = pytest.mark.server

TASK = {"task": task_for("alpha")}


class Found(BaseModel):
    code: str


@pytest.fixture(params=MODELS)
def served(request, pattern, hosts):
    reply = case_reply(pattern.name)
    pattern.model, hosts.reply = request.param, lambda request: reply(request.as_chat())
    return pattern


def assert_solved(output, hosts):
    assert "CODE-ALPHA" in output["answer"]
    assert output["usage"]["model_calls"] == len(hosts.requests)
    assert output["usage"]["input_tokens"] == READ * len(hosts.requests)


def test_in_plain_text(served, hosts):
    assert_solved(served.build(tool_calling=False).invoke(TASK), hosts)
    assert not any(request.tools for request in hosts.requests)


def test_with_native_tools_streamed_in_a_new_event_loop(served, hosts):
    async def last_values():
        stream = served.build().astream(TASK, stream_mode=["messages", "values"])
        return [part async for mode, part in stream if mode == "values"][-1]

    assert_solved(asyncio.run(last_values()), hosts)
    assert bool(served.searched) == served.case.calls_search
    if served.name == "react":
        assert [role for role, _ in hosts.requests[-1].turns][-1] == "tool"


def test_with_a_response_format(served, hosts):
    output = served.build(response_format=Found).invoke(TASK)
    assert_solved(output, hosts)
    assert output["output"] == {"code": "CODE-ALPHA"}


@pytest.mark.parametrize("model", MODELS)
def test_a_program_that_is_sent_as_a_call_comes_back_with_its_reasoning(model, hosts):
    def search(query: str):
        return code_of(query)

    reply = case_reply("program")
    hosts.reply = lambda request: as_asked(["run_python"], reply(request.as_chat()))
    assert_solved(create_program(model, [search], read_only=True).invoke(TASK), hosts)
    assert [role for role, _ in hosts.requests[-1].turns][-1] == "tool"
