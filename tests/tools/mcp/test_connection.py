"""`mcp_tools` against a real server, on both transports and both generations of the protocol."""

import asyncio
import gc
import json
import traceback
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from langchain.agents import create_agent

from agentgraphs import Budget, ConfigError, create_program, mcp_tools
from agentgraphs.testing import ScriptedModel, tool_calls
from tests.servers import wait_until

pytestmark = pytest.mark.server
over_http = pytest.mark.parametrize("bank", ["http", "http old"], indirect=True)
over_stdio = pytest.mark.parametrize("bank", ["stdio"], indirect=True)


def run(tools, source, **options):
    graph = create_program(ScriptedModel(lambda _: "Stop."), list(tools.values()), **options)
    return graph.invoke({"task": "Do it.", "saved_plan": source})


def statuses(output):
    return [change["status"] for change in output["changes"]]


def process_of(tools):
    return psutil.Process(int(run(tools, "answer(account()['process'])")["answer"]))


def test_a_planner_sees_the_result_type_and_a_read_is_no_change(tools):
    model = ScriptedModel(["```python\nanswer(account()['owner'])\n```"])
    output = create_program(model, list(tools.values())).invoke({"task": "Whose is it?"})
    assert 'account() -> {"owner": str, "process": int}' in model.calls[0].text
    assert (output["answer"], output["changes"]) == ("Ada", [])


def test_one_session_serves_threads_and_event_loops(tools):
    def awaited(_):
        return asyncio.run(tools["account"].ainvoke({}))

    with ThreadPoolExecutor(4) as pool:
        results = [tools["account"].invoke({}), *pool.map(awaited, range(8))]
    assert len({json.loads(block["text"])["process"] for [block] in results}) == 1


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_the_tools_work_in_create_agent(bank, tools, how):
    calls = tool_calls(("pay", {"to": "Bo"}), ("pay", {"to": "nobody"}))
    agent = create_agent(ScriptedModel([calls, "Done."], tool_calling=True), list(tools.values()))
    output = getattr(agent, how)({"messages": [("user", "Pay.")]})
    paid, refused = (output if how == "invoke" else asyncio.run(output))["messages"][2:4]
    assert (paid.text, paid.artifact) == ("paid", {"structured_content": {"result": "paid"}})
    assert refused.status == "error" and refused.text.endswith("There is no such payee.")
    assert bank.done() == ["paid Bo"]


def test_a_servers_refusal_is_a_failure(tools):
    assert statuses(run(tools, "pay('nobody')")) == ["failed"]


@over_stdio
def test_every_kind_of_content_arrives(tools):
    assert tools["receipt"].invoke({}) == [
        {"type": "text", "text": "Paid."},
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
        {"type": "audio", "base64": "BBBB", "mime_type": "audio/wav"},
        {"type": "file", "url": "bank://r.pdf", "mime_type": "application/pdf"},
    ]


def test_a_write_after_a_restart_is_made_once(bank, tools):
    if bank.is_http:
        tools["account"].invoke({})
        bank.restart()  # On the old protocol, the session now gets a 404.
    else:
        process = process_of(tools)
        process.kill()
        wait_until(lambda: not process.is_running())
    with ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(lambda name: run(tools, f"answer(pay({name!r}))"), "ABC"))
    assert list(map(statuses, outputs)) == [["ok"]] * 3
    assert sorted(bank.done()) == ["paid A", "paid B", "paid C"]


def test_a_write_during_which_the_server_dies_is_not_repeated(bank, tools):
    assert statuses(run(tools, "pay('Bo', 'die')\npay('Cy')")) == ["unknown"]
    if bank.is_http:
        assert statuses(run(tools, "pay('Di')")) == ["failed"]  # The server is still down.
        bank.restart()
    assert statuses(run(tools, "answer(pay('Ed'))")) == ["ok"]
    assert bank.done() == ["paid Bo", "paid Ed"]


@over_http
def test_a_time_out_warns_the_model_of_create_agent(bank):
    bank.done()
    [pay] = [t for t in mcp_tools({"bank": bank.settings | {"timeout": 1500}}) if t.name == "pay"]
    told = pay.invoke({"to": "Bo", "then": "hang"})
    assert "did not reply in 1.5 s" in told and "it may have done so" in told
    assert bank.done() == ["paid Bo"]


@over_stdio
def test_a_step_that_times_out_is_cancelled_so_that_later_writes_need_not_wait(bank, tools):
    source = "try:\n    pay('Bo', 'hang')\nexcept Exception:\n    answer(pay('Cy'))"
    assert statuses(run(tools, source, budget=Budget(step_seconds=3))) == ["unknown", "ok"]


@over_http
def test_a_key_that_an_error_quotes_is_masked(bank):
    key = "the-key-" + "of-the-bank"
    with pytest.raises(ConfigError, match="Illegal header") as raised:
        mcp_tools({"bank": bank.settings | {"headers": {"Authorization": f"Bearer {key}\n"}}})
    assert key not in str(traceback.format_exception(raised.value))


@over_http
def test_a_wrong_token_is_named_and_never_shown(bank, request, caplog):
    token, key = bank.folder / "token", "the-key-" + "of-the-bank"
    request.addfinalizer(token.unlink)
    url = f"{bank.settings['url']}?key={key}"
    servers = {"bank": {"url": url, "headers": {"Authorization": f"Bearer {key}"}}}
    token.write_text(key)
    tools = {tool.name: tool for tool in mcp_tools(servers)}
    token.write_text("another")
    with pytest.raises(ConfigError, match=r"'bank' refused access: HTTP 401") as raised:
        mcp_tools(servers)
    output = run(tools, "pay('Bo')")
    assert statuses(output) == ["failed"] and "HTTP 401" in output["changes"][0]["error"]
    assert key not in f"{traceback.format_exception(raised.value)} {output} {caplog.text}"
    token.write_text(key)
    assert statuses(run(tools, "answer(pay('Bo'))")) == ["ok"]


@over_stdio
def test_it_connects_from_a_file_in_async_code_and_stops_with_its_tools(bank, write):
    path = write("mcp.json", json.dumps({"mcpServers": {"a": bank.settings, "b": bank.settings}}))

    async def connect():
        return {tool.name: tool for tool in mcp_tools(path)}

    tools = asyncio.run(connect())
    replies = [tools[name].invoke({})[0]["text"] for name in ("a_account", "b_account")]
    first, second = (psutil.Process(json.loads(reply)["process"]) for reply in replies)
    assert first != second
    del tools
    wait_until(lambda: gc.collect() >= 0 and not (first.is_running() or second.is_running()), 60)


@pytest.mark.parametrize(
    ("servers", "cause"),
    [
        ({}, "no server in the dict"),
        ([], "the path of a file"),
        ("http://127.0.0.1/mcp", "the path of a file"),
        ({"a": {}}, '\'a\' needs a "command" or a "url"'),
        ({"a": {"command": "no-such-program"}}, "'a' failed.*no-such-program"),
        ({"a": {"command": "x", "args": "y"}}, "'a' failed. args: Input should be a valid list$"),
        ({"a": {"url": "http://[x"}}, "'a' failed.*URL"),
        ({"a": {"url": "nowhere"}}, "'a' failed.*Invalid URL"),
    ],
)
def test_bad_settings_are_named(servers, cause):
    with pytest.raises(ConfigError, match=cause):
        mcp_tools(servers)
