"""STORM's stages and their order.

    planner -> tool -> perspectives -> (question -> tool -> expert) for each turn
            -> outline -> revise -> write -> solver

Related articles suggest perspectives, and each interviews an expert who knows only what a search
returns. An outline is drafted without the interviews and revised with them. Sections are written
at once from the snippets that suit their headings, and the solver writes the lead.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, Unpack

from agentgraphs.core.graph.blueprint import DEFAULT_MODEL_CALLS, Blueprint, Graph
from agentgraphs.core.model.ask import ask
from agentgraphs.core.prompt.evidence import Evidence
from agentgraphs.core.runtime.budget import BudgetExceeded
from agentgraphs.core.runtime.options import Options, at_least
from agentgraphs.core.runtime.run import Run
from agentgraphs.core.runtime.tasks import parallel
from agentgraphs.core.state import Input, Update, pending
from agentgraphs.core.tool.steps import call_all
from agentgraphs.core.toolbox import ToolLike, make_toolbox, reads_in
from agentgraphs.errors import ReplyError
from agentgraphs.models import ModelSpec
from agentgraphs.patterns.shared.passages import shorten
from agentgraphs.patterns.storm import prompts
from agentgraphs.patterns.storm.article import (
    Article,
    Section,
    cited_passages,
    grounded,
    without_citations,
)
from agentgraphs.patterns.storm.outline import Heading, write_outline
from agentgraphs.patterns.storm.sources import (
    Library,
    as_evidence,
    has_results,
    plan_searches,
    searches_in,
    snippets_for,
    why_no_article,
)
from agentgraphs.patterns.storm.state import Exchange, Interview, StormOutput, StormState

GENERAL = "A newcomer, who asks for the basic facts."
NO_ANSWER = "The search found nothing on this, so I cannot answer."


def create_storm(
    model: ModelSpec = None,
    tools: Iterable[ToolLike] = (),
    *,
    perspectives: int = 3,
    turns: int = 3,
    queries: int = 3,
    results: int = 3,
    snippets: int = 3,
    max_sections: int = 8,
    remove_repeats: bool = False,
    search_tools: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> Graph[Input, StormOutput]:
    """Build a STORM graph, which researches a topic and writes an article with citations.

    Choose it for a long report rather than a short answer. Interviewers with different perspectives
    question an expert, who answers only from search results.

    Example:
        ```python
        from agentgraphs import create_storm
        from agentgraphs.tools import document_search

        search = document_search("notes")  # A folder of your documents.
        graph = create_storm("local", [search], perspectives=1, turns=1)
        output = graph.invoke({"task": "Write an article about the Kestrel Cup."})
        print(output["answer"])
        ```

    Args:
        model: A chat model, or its name: "provider:model", or "local" for the embedded one.
        tools: Search tools, such as `document_search`, `wikipedia` or `web_search`.
        perspectives: How many interviewers there are, besides a general one.
        turns: The most questions in each interview.
        queries: The most searches for each question.
        results: How many hits are kept from each search.
        snippets: How many passages a section is written from, for each heading and fact.
        max_sections: The most top-level sections.
        remove_repeats: Drop sentences that the sections repeat word for word.
        search_tools: The names of the tools to search with. By default, the searches in `tools`.
        models: Other models by role: `planner`, `interviewer`, `expert`, `writer`, `solver`.
        chat: Keep tool calls in `messages`, and stream only those and the answer to a chat client.
            By default, it is on if the input is `messages`.
        today: The date that models are told, such as "2030-01-31". By default, the real one.
        profile: The prompts' wording, "small" or "large". By default each role's model selects it.
        evidence_chars: The room for results in a prompt. By default it follows the model's context.
        instructions: Text to add to every prompt.
        system_prompt: `create_agent`'s name for `instructions`.
        prompts: Your own prompts by name: `planner`, `perspectives`, `question`, `queries`,
            `expert`, `outline`, `revise`, `section`, `lead`, `solver`, `formatter`.
        examples: Your own worked examples: a list for `planner`, or lists by prompt name.
        budget: Limits on a run, such as `Budget(model_calls=10)`.
        approve_tools: Names of tools whose calls wait for a person's yes, or a dict from each name
            to a rule `(args)` that says whether a call does. Needs a checkpointer.
        read_only: Names of the tools that only read, or True for all of them. Calls of the rest
            are writes, which run in order and are listed in `changes`.
        response_format: A Pydantic model or JSON Schema for the answer, returned in `output`.
        cite: Have the answer cite the passages that were retrieved, and list them in `citations`.
        structured_output: Force constrained JSON on or off. By default the model's profile decides.
        middleware: LangChain's agent middleware, to run around each model and tool call.
        context_schema: The type of a run's `context`, which tools and middleware can read.
        state_schema: A TypedDict of your own keys of the state. They outlast a turn.
        checkpointer: Saves each thread, so that a run can resume and a conversation go on.
        store: A LangGraph store, for data that outlasts a thread.
        name: The graph's name, in traces and as another graph's tool.
        description: What a planner is told of this graph when it is a tool.

    Returns:
        A graph whose input is `task` or `messages`. Its output has `answer`, `output`, `plan`,
        `steps`, `results`, `changes` (the writes), `usage`, `stop_reason` and `messages`, and also
        `topic`, `interviews` and `references`. `answer` holds the article in Markdown, and `plan`
        its outline.
    """
    at_least(0, perspectives=perspectives)
    at_least(1, turns=turns, queries=queries, results=results)
    at_least(1, snippets=snippets, max_sections=max_sections)
    tools = list(tools) if isinstance(tools, Iterator) else tools
    # With no tools at all, each run may bring its own.
    if toolbox := make_toolbox(tools or (), options.get("read_only")):
        if options.get("read_only") is not None and not search_tools:
            # The caller has said that the other tools write, so none of them is taken for a search.
            toolbox = {name: tool for name, tool in toolbox.items() if tool.read_only}
        # Choosing a tool as a search says that it only reads.
        searches = {tool.name for tool in searches_in(toolbox, search_tools)}
        options["read_only"] = sorted(reads_in(toolbox) | searches)
    found = partial(snippets_for, limit=results)
    calls_to_write = 2 + max_sections

    async def planner(state: StormState, run: Run) -> Update:
        searches = searches_in(run.tools, search_tools)
        topic, related = await ask(run, prompts.PLANNER)
        wanted = [topic, *related][:queries] if perspectives else []
        return {"topic": topic} | plan_searches(state, searches, wanted, "Survey the topic.")

    async def tool(state: StormState, run: Run) -> Update:
        return await call_all(run, pending(state))

    async def choose_perspectives(state: StormState, run: Run) -> Update:
        chosen: list[str] = []
        if perspectives:
            survey = await run.driver.offload(partial(found, state))
            contents = Evidence([("", f"{s['title']}: {shorten(s['text'], 120)}") for s in survey])
            chosen = await ask(
                run,
                prompts.PERSPECTIVES,
                topic=state["topic"],
                related=contents,
                count=perspectives,
            )
        everyone = [GENERAL, *chosen[:perspectives]]
        return {"interviews": [Interview(perspective=one, exchanges=[]) for one in everyone]}

    async def question(state: StormState, run: Run) -> Update:
        going = [one for one in state["interviews"] if len(one["exchanges"]) == state["_round"]]
        # Research must leave the budget enough to write with. The first round is never given up.
        if state["_round"] and not run.meter.has_room_for(
            model_calls=3 * len(going) + calls_to_write
        ):
            return {"_cut_short": True}
        asked = await parallel(run, "question", partial(_go_on, state["topic"], queries), going)
        wanted = [
            query for one in asked if _waits(one) for query in one["exchanges"][-1]["queries"]
        ]
        update = plan_searches(state, searches_in(run.tools, search_tools), wanted, "Interview.")
        return update | {"interviews": _updated(state, asked), "_round": state["_round"] + 1}

    async def expert(state: StormState, run: Run) -> Update:
        async def reply(run: Run, interview: Interview) -> Interview:
            *earlier, last = interview["exchanges"]
            said = NO_ANSWER
            if hits := await run.driver.offload(partial(found, state, last["queries"])):
                text = await ask(
                    run, prompts.EXPERT, question=last["question"], sources=as_evidence(hits)
                )
                said = without_citations(text)
            return {**interview, "exchanges": [*earlier, {**last, "answer": said}]}

        answered = await parallel(run, "expert", reply, filter(_waits, state["interviews"]))
        return {"interviews": _updated(state, answered)}

    async def outline(state: StormState, run: Run) -> Update:
        topic = state["topic"]
        draft = await ask(
            run, prompts.outlining(prompts.OUTLINE, topic), topic=topic, count=max_sections
        )
        return {"plan": write_outline(draft[:max_sections])}

    async def revise(state: StormState, run: Run) -> Update:
        headings = await ask(
            run,
            prompts.outlining(prompts.REVISE, state["topic"]),
            topic=state["topic"],
            draft=state["plan"],
            conversation=_transcript(state["interviews"]),
            count=max_sections,
        )
        return {"plan": write_outline(headings[:max_sections]), "_outline": headings[:max_sections]}

    async def write(state: StormState, run: Run) -> Update:
        library = await run.driver.offload(partial(Library, state, results))

        async def writer(run: Run, heading: Heading) -> Section:
            wanted = [heading["title"], *heading["parts"], *heading.get("facts", [])]
            sources, text = library.about(wanted, snippets), ""
            if sources:
                text = await ask(
                    run,
                    prompts.SECTION,
                    outline=write_outline([heading]),
                    sources=as_evidence(sources),
                    count=len(state["_outline"]),
                )
            return grounded(heading["title"], text, sources)

        return {"_sections": await parallel(run, "write", writer, state["_outline"])}

    async def solver(state: StormState, run: Run) -> Update:
        """The lead sums up the sections. If the budget allowed none, it is the whole article."""
        article = Article(state["topic"], remove_repeats)
        for section in state["_sections"]:
            article.add(section)
        body, sources = article.draft()
        shown = Evidence([("", body)])
        if not body:
            library = await run.driver.offload(partial(Library, state, results))
            sources = library.about([], snippets)
            shown = as_evidence(sources)
        if body or sources:
            with suppress(BudgetExceeded):
                # The budget reserves one last call. With a response_format, the formatter needs it.
                final = run.setup.options.get("response_format") is None
                lead = await ask(run, prompts.LEAD, final=final, article=shown)
                article.lead(grounded("", lead, sources))
        text, references = article.finish()
        stop = {"stop_reason": "budget"} if state["_cut_short"] else {}
        said = {"answer": text or why_no_article(state, run), "references": references}
        return said | stop | ({"citations": cited_passages(references)} if run.cites else {})

    def after_search(state: StormState) -> Literal["perspectives", "expert"]:
        return "expert" if state["interviews"] else "perspectives"

    def after_question(state: StormState) -> Literal["tool", "outline", "solver"]:
        return "tool" if any(map(_waits, state["interviews"])) else after_interviews(state)

    def after_expert(state: StormState) -> Literal["question", "outline", "solver"]:
        return "question" if state["_round"] < turns else after_interviews(state)

    def after_interviews(state: StormState) -> Literal["outline", "solver"]:
        return "outline" if has_results(state) else "solver"

    most = 3 + 3 * (perspectives + 1) * turns + calls_to_write
    graph = Blueprint(
        "storm", prompts.ALL, state=StormState, model_calls=max(DEFAULT_MODEL_CALLS, 2 * most)
    )
    graph.add("planner", planner, then="tool")
    graph.add("tool", tool, then=after_search)
    graph.add("perspectives", choose_perspectives, then="question")
    graph.add("question", question, then=after_question)
    graph.add("expert", expert, then=after_expert)
    graph.add("outline", outline, then="revise")
    graph.add("revise", revise, then="write")
    graph.add("write", write, then="solver")
    graph.add("solver", solver)
    return graph.compile(model, tools, options)


async def _go_on(topic: str, queries: int, run: Run, interview: Interview) -> Interview:
    """Add the next question, with its queries. An interviewer who has no new one is done."""
    role, said = interview["perspective"], _transcript([interview])
    with suppress(ReplyError):
        asked = await ask(run, prompts.QUESTION, topic=topic, perspective=role, conversation=said)
        if asked and all(asked != earlier["question"] for earlier in interview["exchanges"]):
            wanted = await ask(run, prompts.QUERIES, topic=topic, question=asked, count=queries)
            exchange = Exchange(question=asked, queries=wanted[:queries], answer=None)
            return {**interview, "exchanges": [*interview["exchanges"], exchange]}
    return interview


def _waits(interview: Interview) -> bool:
    return any(exchange["answer"] is None for exchange in interview["exchanges"])


def _updated(state: StormState, changed: list[Interview]) -> list[Interview]:
    return list({one["perspective"]: one for one in [*state["interviews"], *changed]}.values())


def _transcript(interviews: list[Interview]) -> Evidence:
    said = (f"Q: {e['question']}\nA: {e['answer']}" for one in interviews for e in one["exchanges"])
    return Evidence([("", text) for text in dict.fromkeys(said)])
