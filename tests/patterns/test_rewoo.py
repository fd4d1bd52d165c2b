import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import Budget, ConfigError, PlanError, create_rewoo, parse_plan, save_plan
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator

pytestmark = pytest.mark.sample(1)


def echo(text: str):
    """Say it back."""
    return text


def rewoo(*replies, tools=(echo,), **options):
    model = ScriptedModel(replies)
    return create_rewoo(model, tools, **options), model


def values(output):
    return {step_id: result["value"] for step_id, result in output["results"].items()}


@pytest.mark.parametrize("length", [2, 12, 100])
def test_any_plan_costs_two_calls_and_only_the_solver_sees_results(invoke, length):
    def shout(text: str):
        return text.upper()

    plan = "\n".join(f"Plan: Step {n}.\n#E{n} = shout[word{n}]" for n in range(1, length + 1))
    graph, model = rewoo(plan, "Thought: Easy.\nAnswer: done", tools=[shout])
    output = invoke(graph, {"task": "Shout."})
    planner, solver = model.calls
    assert "WORD" not in planner.text
    assert f"Step {length}.\n<result>WORD{length}</result>" in solver.question
    assert output["answer"] == "done"


def test_e1_and_e10_resolve_separately_and_results_are_not_scanned():
    def source(number: int):
        return "see #E2" if number == 1 else f"v{number}"

    steps = [f"#E{n} = source[{n}]" for n in range(1, 12)]
    graph, _ = rewoo("\n".join([*steps, "#E12 = echo[#E1 / #E10]"]), "ok", tools=[source, echo])
    assert values(graph.invoke({"task": "?"}))["E12"] == "see #E2 / v10"


def test_a_negative_result_is_raised_to_a_power_whole():
    graph, _ = rewoo("#E1 = calculator[2 - 5]\n#E2 = calculator[#E1^2]", "9", tools=[calculator])
    assert values(graph.invoke({"task": "?"}))["E2"] == 9


def test_an_llm_step_asks_the_worker_with_long_results_marked_as_data():
    passage = "Ines Varga wrote it. " * 20
    worker = ScriptedModel(["Ines Varga"])
    plan = f"#E1 = echo[{passage}]\n#E2 = echo[Salt Harbour]\n#E3 = llm[Who wrote #E2? #E1]"
    graph, _ = rewoo(plan, "ok", models={"worker": worker})
    output = graph.invoke({"task": "?"})
    assert worker.calls[0].question.startswith(f"Text 1: <result>{passage.strip()}</result>")
    assert "Who wrote <result>Salt Harbour</result>?" in worker.calls[0].question
    assert values(output)["E3"] == "Ines Varga"
    assert (output["usage"]["model_calls"], output["usage"]["tool_calls"]) == (3, 2)


def test_no_steps_give_a_direct_answer():
    graph, _ = rewoo("No tool is needed.", "Answer: Hello.")
    updates = list(graph.stream({"task": "Hi"}, stream_mode="updates"))
    assert [name for update in updates for name in update] == ["planner", "solver"]
    assert updates[-1]["solver"]["answer"] == "Hello."


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ("#E1 = teleport[x]", "teleport"),
        ("#E1 = echo[#E2]\n#E2 = echo[#E1]", "cycle"),
        ("#E1 = echo[a]\n#E1 = echo[b]", "E1"),
        ("#E1 = echo[#E7]", "E7"),
        ("#E1 = echo[a]\n#E2 = echo[half", "cut off"),
    ],
)
def test_a_bad_plan_goes_back_to_the_planner_with_its_cause(plan, cause):
    graph, model = rewoo(plan, "#E3 = echo[fine]", "ok")
    assert values(graph.invoke({"task": "?"})) == {"E3": "fine"}
    assert cause in model.calls[1].question


def test_a_plan_that_the_token_limit_cut_between_steps_is_not_run():
    cut = AIMessage("#E1 = echo[a]\n", response_metadata={"finish_reason": "length"})
    graph, _ = rewoo(cut, "#E1 = echo[b]", "ok")
    assert values(graph.invoke({"task": "?"})) == {"E1": "b"}


def test_a_plan_that_looped_up_to_the_token_limit_is_not_shown_again():
    looping = "".join(f"#E{n} = echo[again]\n" for n in range(1, 50))
    cut = AIMessage(looping, response_metadata={"finish_reason": "length"})
    graph, model = rewoo(cut, "#E1 = echo[b]", "ok")
    graph.invoke({"task": "Echo b."})
    assert "Echo b." in model.calls[1].question
    assert "cut off" in model.calls[1].question
    assert "echo[again]" not in model.calls[1].text


def test_repairs_are_bounded():
    graph, model = rewoo(*["#E1 = teleport[x]"] * 3)
    with model, pytest.raises(PlanError, match="teleport"):
        graph.invoke({"task": "?"})


def test_a_missing_tool_can_go_to_the_worker():
    graph, model = rewoo("#E1 = atlas[capital of Peru]", "Lima", "Lima", fallback_to_worker=True)
    assert values(graph.invoke({"task": "?"})) == {"E1": "Lima"}
    assert "capital of Peru" in model.calls[1].question


def test_a_saved_plan_runs_on_new_inputs_with_no_planner_call(invoke):
    steps = parse_plan("#E1 = echo[Weather in #input.city]", [echo])
    graph, model = rewoo("ok")
    output = invoke(graph, {"task": "?", "saved_plan": steps, "inputs": {"city": "#E1 Oslo"}})
    assert values(output) == {"E1": "Weather in #E1 Oslo"}
    assert [call.prompt for call in model.calls] == ["solver"]


def test_a_bad_saved_plan_is_refused_before_any_tool_runs():
    def never(text: str):
        raise SystemExit

    plan = [{"id": "E1", "tool": "never", "args": {"text": "a"}}, {"id": "E2", "tool": "nope"}]
    with pytest.raises(PlanError, match=r"E2.*nope"):
        rewoo(tools=[never])[0].invoke({"task": "?", "saved_plan": plan})


def test_a_saved_plan_and_inputs_hold_for_one_turn(thread):
    graph, model = rewoo("ok", "#E1 = echo[new]", "ok", checkpointer=InMemorySaver())
    saved = parse_plan("#E1 = echo[#input.word]", [echo])
    graph.invoke({"task": "One", "saved_plan": saved, "inputs": {"word": "old"}}, thread)
    assert values(graph.invoke({"task": "Two"}, thread)) == {"E1": "new"}
    assert "#input" not in model.calls[1].question


def test_worked_examples_use_only_the_users_tools():
    def weather(city: str, days: int):
        """The forecast."""

    graph, model = rewoo("", "ok", tools=[weather], read_only=["weather"], profile="small")
    graph.invoke({"task": "?"})
    examples = [message.text for message in model.calls[0].messages if message.type == "ai"]
    assert [step["tool"] for text in examples for step in parse_plan(text, [weather])] == [
        "weather"
    ]


class Office:
    """Tools that declare no result types. `find` says that it gives text, and gives a list."""

    def __init__(self, trouble=None):
        self.made, self.trouble = [], trouble
        self.tools = [self.find, self.book, self.mail]

    def find(self, name: str):
        """The person's address, as text."""
        return [{"address": f"{name}@a.test", "team": "sales"}]

    def book(self, room: str):
        """Book a room."""
        self.made.append(room)
        if self.trouble:
            raise self.trouble
        return "Booked."

    def mail(self, to: str):
        """Send a mail."""
        self.made.append(to)
        return "Sent."

    def agent(self, *replies, **options):
        return rewoo(*replies, tools=self.tools, read_only=["find"], **options)


GUESS = "#E1 = find[kim]\n#E2 = book[Oak]\n#E3 = mail[#E1.email]"
MENDED = "#E4 = mail[#E1[0].address]"


def prompts(model):
    return [call.prompt for call in model.calls]


@pytest.mark.parametrize("profile", ["large", "small"])
def test_after_a_failed_step_the_rest_is_planned_from_the_real_results(invoke, profile):
    office = Office()
    graph, model = office.agent(GUESS, MENDED, "Answer: Done.", profile=profile)
    output = invoke(graph, {"task": "Book Oak and tell Kim."})
    assert (office.made, prompts(model)) == (["Oak", "kim@a.test"], ["planner", "replan", "solver"])
    assert "kim@a.test" in model.calls[1].question
    assert "the fields address, team" in output["results"]["E3"]["error"]
    assert "#E1 = find" in output["plan"] and "#E4 = mail" in output["plan"]


def test_the_replanners_prompt_starts_as_the_planners_did():
    graph, model = Office().agent(GUESS, MENDED, "Done.")
    graph.invoke({"task": "?"})
    assert model.calls[1].text.startswith(model.calls[0].messages[0].text)


@pytest.mark.parametrize("limit", [0, 1, 3])
def test_replans_are_limited(limit):
    graph, model = Office().agent(GUESS, *["#E9 = mail[#E1.e]"] * limit, "No.", max_replans=limit)
    assert graph.invoke({"task": "?"})["stop_reason"] == "done"
    assert prompts(model) == ["planner", *["replan"] * limit, "solver"]


def test_a_failure_that_was_made_good_needs_no_further_plan():
    graph, model = Office().agent(GUESS, MENDED, "Done.", max_replans=3)
    graph.invoke({"task": "?"})
    assert prompts(model) == ["planner", "replan", "solver"]


def test_max_replans_is_checked():
    with pytest.raises(ConfigError, match="max_replans"):
        rewoo(max_replans=-1)


@pytest.mark.parametrize("replies", [["Nothing can help."], ["#E4 = teleport[x]"] * 3])
def test_with_no_new_plan_the_results_so_far_give_the_answer(replies):
    graph, model = Office().agent(GUESS, *replies, "Not sent.")
    with model:
        assert graph.invoke({"task": "?"})["answer"] == "Not sent."


def test_a_budget_of_two_calls_still_ends_as_done():
    graph, _ = Office().agent(GUESS, "Not sent.", budget=Budget(model_calls=2))
    assert graph.invoke({"task": "?"})["stop_reason"] == "done"


def test_a_new_step_that_needs_a_failed_one_is_sent_back():
    office = Office()
    graph, model = office.agent(GUESS, f"{MENDED} after #E3", MENDED, "Done.")
    graph.invoke({"task": "?"})
    assert "#E3 did not work" in model.calls[2].question
    assert office.made == ["Oak", "kim@a.test"]


def test_a_new_plan_that_starts_from_the_top_repeats_no_write():
    office = Office()
    graph, _ = office.agent(GUESS, GUESS, "No.")
    graph.invoke({"task": "?"})
    assert office.made == ["Oak"]


DOOMED = "#E1 = find[kim]\n#E2 = find[#E1.email]\n#E3 = book[Oak]"


def test_nothing_is_planned_after_a_write_whose_outcome_is_unknown():
    graph, model = Office(TimeoutError()).agent(DOOMED, "Unsure.")
    assert graph.invoke({"task": "?"})["results"]["E3"]["status"] == "unknown"
    assert prompts(model) == ["planner", "solver"]


@pytest.mark.parametrize(
    "decision",
    [
        {"type": "reject"},
        {"type": "respond", "message": "Do not book."},
        {"type": "edit", "edited_action": {"name": "book", "args": {"room": "Elm"}}},
    ],
)
def test_nothing_is_planned_round_a_persons_decision(decision, thread):
    graph, model = Office().agent(
        DOOMED, "No.", approve_tools=["book"], checkpointer=InMemorySaver()
    )
    graph.invoke({"task": "?"}, thread)
    assert graph.invoke(Command(resume=decision), thread)["results"]["E2"]["status"] == "failed"
    assert prompts(model) == ["planner", "solver"]


def test_a_person_reviews_the_new_plan_too(thread):
    office = Office()
    graph, _ = office.agent(GUESS, MENDED, "Done.", review_plan=True, checkpointer=InMemorySaver())
    graph.invoke({"task": "?"}, thread)
    [pause] = graph.invoke(Command(resume={"type": "approve"}), thread)["__interrupt__"]
    assert ([step["id"] for step in pause.value["steps"]], office.made) == (["E4"], ["Oak"])


def test_a_saved_plan_is_never_rewritten():
    office = Office()
    graph, model = office.agent("Not sent.")
    graph.invoke({"task": "?", "saved_plan": parse_plan(GUESS, office.tools)})
    assert prompts(model) == ["solver"]


def test_a_failed_write_and_its_replacement_are_not_both_saved(tmp_path):
    steps = Office().agent(GUESS, MENDED, "Done.")[0].invoke({"task": "?"})["steps"]
    with pytest.raises(PlanError, match="later steps may do"):
        save_plan("Book.", steps, tmp_path / "plan.json")
    office, kept = Office(), [step for step in steps if "superseded" not in step]
    office.agent("Done.")[0].invoke({"task": "?", "saved_plan": kept})
    assert office.made == ["Oak", "kim@a.test"]
