"""Other agents, each set up to run a case of `program_cases.py` with a scripted model.

Each function builds its agent and then times one run. The libraries are optional, so each
is imported where it is used.
"""

import ast
import json

from langchain.agents import create_agent
from program_cases import Case, Service
from timing import Bench, Timed, timed

from agentgraphs.testing import ScriptedModel, tool_calls

MOST_CALLS = 1_000
"""Two of the code agents allow a program fewer than 300 calls by default."""


def tool_caller(case: Case, service: Service, way: Bench) -> Timed:
    agent = create_agent(_model_that_calls(case.waves), service.async_tools())
    return way.run(agent, "Go.", concurrency=service.width)


def quickjs(case: Case, service: Service, way: Bench) -> Timed:
    from langchain_core.tools import tool
    from langchain_quickjs import CodeInterpreterMiddleware

    tools = [*map(tool, service.async_tools())]
    # The default mode also takes a snapshot of the interpreter at the end of each turn.
    interpreter = CodeInterpreterMiddleware(ptc=tools, max_ptc_calls=MOST_CALLS, mode="turn")
    model = _model_that_calls([[("eval", {"code": case.promise_all})]])
    return way.run(create_agent(model, middleware=[interpreter]), "Go.", concurrency=service.width)


def pydantic_ai_gather(case: Case, service: Service, way: Bench) -> Timed:
    return _pydantic_ai(f"import asyncio\n{case.gather}", service, way)


def pydantic_ai_sequential(case: Case, service: Service, way: Bench) -> Timed:
    return _pydantic_ai(_awaited(case.sequential), service, way)


def smolagents_threads(case: Case, service: Service, way: Bench) -> Timed:
    """Its interpreter has no `await`, but it can be allowed to import a thread pool."""
    start = f"from concurrent.futures import ThreadPoolExecutor as Pool\npool = Pool({case.width})"
    return _smolagents(f"{start}\n{case.threads}\npool.shutdown(wait=False)", service)


def smolagents_sequential(case: Case, service: Service, way: Bench) -> Timed:
    return _smolagents(case.sequential, service)


def _model_that_calls(waves: list[list[tuple[str, dict]]]) -> ScriptedModel:
    def turn(call):
        number = sum(message.type == "ai" for message in call.messages)
        if number == len(waves):
            return "done"
        reply = tool_calls(*waves[number])
        for made_call in reply.tool_calls:
            made_call["id"] += f"_{number}"
        return reply

    return ScriptedModel(turn, tool_calling=True)


def _pydantic_ai(source: str, service: Service, way: Bench) -> Timed:
    from pydantic_ai import Agent
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel
    from pydantic_ai_harness import CodeMode

    async def stream(messages, _):
        call = DeltaToolCall("run_code", json.dumps({"code": source}))
        yield {0: call} if len(messages) == 1 else "done"

    model = FunctionModel(stream_function=stream)
    # Speculation is its own look-ahead. It starts the reads whose arguments are all literals.
    mode = CodeMode(max_tool_calls=MOST_CALLS, speculate=["get", "keys"])
    agent = Agent(model, tools=service.async_tools(), capabilities=[mode])
    return way.run_coroutine(agent.run("Go."))


def _awaited(source: str) -> str:
    """A sequential source as Pydantic AI takes it: each call is awaited and has keywords."""
    parameters = {"get": ["key", "seconds"], "keys": ["count"], "mail": ["text"]}

    class Awaiting(ast.NodeTransformer):
        def visit_Call(self, node):
            self.generic_visit(node)
            if not (names := parameters.get(getattr(node.func, "id", None))):
                return node
            return ast.Await(ast.Call(node.func, [], [*map(ast.keyword, names, node.args)]))

    return ast.unparse(Awaiting().visit(ast.parse(source)))


def _smolagents(source: str, service: Service) -> Timed:
    from smolagents import ChatMessage, CodeAgent, Model, tool

    class Scripted(Model):
        def generate(self, *_, **__):
            return ChatMessage("assistant", f"<code>\n{source}\nfinal_answer('done')\n</code>")

    agent = CodeAgent(
        [*map(tool, service.blocking_tools())],
        Scripted(),
        additional_authorized_imports=["concurrent.futures"],
        executor_kwargs={"timeout_seconds": None},
        max_steps=1,
        verbosity_level=-1,
    )
    return timed(lambda: agent.run("Go."))
