"""Asking the lookahead directly what it finds. In a run, one that crashes would go unnoticed."""

from datetime import UTC, datetime

from agentgraphs.core.tool.failures import failure
from agentgraphs.core.toolbox import make_toolbox
from agentgraphs.program.functions import Functions
from agentgraphs.program.prefetch.lookahead import CallCounter, Lookahead
from agentgraphs.program.programs import Programs
from agentgraphs.program.sandbox import World
from agentgraphs.program.session import Session

WORLD = World(datetime(2025, 3, 1, tzinfo=UTC), "seed", {})


def programs_of(sources, tools):
    reads = [tool.__name__ for tool in tools if tool.__name__ != "put"]
    return Programs(sources, Functions(make_toolbox(tools, reads), reads, can_ask=False))


def trace(programs, tools):
    """Each call that the program makes, by its key, with its result."""
    results, counter, by_name = {}, CallCounter(), {tool.__name__: tool for tool in tools}

    def call(request):
        try:
            result = {"status": "ok", "value": by_name[request.tool](**request.args)}
        except ValueError as error:
            result = failure(error)
        results[counter.key(request)] = result
        counter.advance(request)
        return result

    with Session(programs, WORLD) as session:
        session.start()
        session.advance(call)
    assert not (session.end and session.end.error), session.end
    return results


def looks(programs, results, choose):
    """What the lookahead finds in each look, while `choose` picks the reads that end in between."""
    lookahead = Lookahead(programs, WORLD)
    known = lookahead.known
    try:
        while missing := [key for key in results if key not in known]:
            found = [key for key, _ in lookahead.look()]
            yield missing[0], found
            ended = choose([key for key in found if key in results]) or missing[:1]
            known.update({key: results[key] for key in ended})
    finally:
        lookahead.close()
