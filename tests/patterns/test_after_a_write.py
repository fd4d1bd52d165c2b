"""How the patterns that plan again go on after a write that failed, was held or was changed."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_adaptive, create_babyagi, create_llm_compiler, create_plan_execute
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(1)

TASK = {"task": "Refund the order, and tell the customer."}
EDIT = {"type": "edit", "edited_action": {"args": {"order": "B2"}}}


class Shop:
    """Tools that log their writes. The order "bad" is refused, and "lost" loses its connection."""

    def __init__(self):
        self.log = []

    def build(self, create, script, **options):
        def refund(order: str):
            if order == "bad":
                raise ValueError("No such order.")
            self.log.append(f"refund {order}")
            if order == "lost":
                raise ConnectionResetError
            return "refunded"

        def mail(text: str):
            self.log.append(f"mail {text}")
            return "sent"

        def address(name: str):
            if name != "Kim":
                raise ValueError("Misspelt.")
            return "kim@example.org"

        def count_writes():
            return len(self.log)

        self.model = ScriptedModel({"solver": lambda _: "Answer: done", **script})
        tools, reads = [refund, mail, address, count_writes], ["address", "count_writes"]
        return create(self.model, tools, read_only=reads, **options)

    def run(self, create, script, decision=None, **options):
        """With a `decision`, a person gives it for the one refund."""
        if not decision:
            return self.build(create, script, **options).invoke(TASK)
        gate = {"approve_tools": ["refund"], "checkpointer": InMemorySaver()}
        graph, thread = self.build(create, script, **gate, **options), {"thread_id": "1"}
        graph.invoke(TASK, {"configurable": thread})
        return graph.invoke(Command(resume=decision), {"configurable": thread})

    def asked(self, prompt):
        return [call.question for call in self.model.calls if call.prompt == prompt]


@pytest.fixture
def shop():
    return Shop()


TROUBLES = pytest.mark.parametrize(
    ("order", "decision", "made", "told"),
    [
        ("bad", None, [], "No such order."),
        ("lost", None, ["refund lost"], "may have been made"),
        ("A1", EDIT | {"message": "Wrong order."}, ["refund B2"], "to refund[B2]. Wrong order."),
    ],
    ids=["failed", "unknown", "edited"],
)


@TROUBLES
def test_llm_compiler_mails_only_what_it_plans_afterwards(shop, order, decision, made, told):
    script = {
        "planner": [f'1. refund("{order}")\n2. mail("done")\n'],
        "joiner": ["Replan: Say what happened.", "Answer: done"],
        "replan": ['3. mail("sorry")\n'],
    }
    shop.run(create_llm_compiler, script, decision)
    assert shop.log == [*made, "mail sorry"]
    assert told in shop.asked("replan")[0]
    assert "SKIPPED" in shop.asked("replan")[0]


@pytest.mark.parametrize(
    ("order", "decision", "patch", "made"),
    [
        ("lost", None, None, ["refund lost"]),
        ("A1", {"type": "reject"}, None, []),
        ("A1", EDIT, None, ["refund B2"]),
        ("bad", None, "Nothing left", []),
        ("bad", None, "#E4 = count_writes[]", []),
        ("bad", None, "#E4 = refund[A1]", ["refund A1", "mail kim@example.org"]),
        ("A1", None, None, ["refund A1", "mail kim@example.org"]),
    ],
)
def test_adaptive_retries_a_write_only_if_the_writes_before_it_are_made(
    shop, order, decision, patch, made
):
    def replan(call):
        return "#E4 = address[Kim]" if "what #E2 was for" in call.question else patch

    plan = f"#E1 = refund[{order}]\n#E2 = address[Kym]\n#E3 = mail[#E2]"
    script = {"planner": [plan], "replan": replan, "checker": lambda _: "Answer: done"}
    shop.run(create_adaptive, script, decision)
    assert shop.log == made


def test_adaptive_lets_its_checker_ask_for_a_write_that_a_failure_stopped(shop):
    script = {
        "planner": ["#E1 = refund[bad]\n#E2 = mail[done]"],
        "replan": ["#E3 = refund[A1]", "#E4 = mail[done]"],
        "checker": ["Missing: the mail", "Answer: done"],
    }
    shop.run(create_adaptive, script)
    assert shop.log == ["refund A1", "mail done"]
    assert "mail[done]\n<result>SKIPPED" in shop.asked("checker")[0]


@pytest.mark.parametrize(
    ("plan", "patch"),
    [
        ("\n#E2 = refund[A1]", "#E3 = count_writes[]"),
        ("", "#E2 = refund[A1]\n#E3 = count_writes[]"),
    ],
)
def test_adaptive_reads_again_after_a_write(shop, plan, patch):
    script = {
        "planner": [f"#E1 = count_writes[]{plan}"],
        "checker": ["Missing: the new count", "Answer: done"],
        "replan": [patch],
    }
    results = shop.run(create_adaptive, script)["results"]
    assert [result["value"] for result in results.values()] == [0, "refunded", 1]


def executor(call):
    """Makes the call that its step spells out, and then claims success whatever came of it."""
    if "Observation" in call.question:
        return "Action: finish[All is well.]"
    return f"Action: {call.question.rpartition('this step: ')[2].splitlines()[0]}"


def agenda(*plans):
    """A script whose planner lists these steps, and after them has nothing to add."""
    lists = iter("\n".join(f"{n}. {step}" for n, step in enumerate(p, 1)) for p in plans)
    planning = dict.fromkeys(["planner", "replan"], lambda _: next(lists, ""))
    return planning | {"text_agent": executor, "prioritise": lambda _: ""}


AGENDAS = pytest.mark.parametrize("create", [create_plan_execute, create_babyagi])


@AGENDAS
@TROUBLES
def test_an_agenda_is_dropped_and_planned_again(shop, create, order, decision, made, told):
    script = agenda([f"refund[{order}]", "mail[done]", "mail[bye]"], ["mail[sorry]", "mail[bye]"])
    shop.run(create, script, decision)
    assert shop.log == [*made, "mail sorry", "mail bye"]
    assert told in shop.asked("replan")[0]


@AGENDAS
def test_an_agenda_is_dropped_after_a_held_write(shop, create):
    script = agenda(["refund[lost]"], ['refund["lost"]', "mail[done]"])
    shop.run(create, script)
    assert shop.log == ["refund lost"]
    assert "looks like a repeat" in shop.asked("replan")[1]


@AGENDAS
def test_an_agenda_goes_on_after_a_failed_read(shop, create):
    shop.run(create, agenda(["address[Kym]", "mail[hello]"]))
    assert shop.log == ["mail hello"]


@pytest.mark.parametrize(
    ("create", "limit"), [(create_plan_execute, "max_steps"), (create_babyagi, "max_rounds")]
)
def test_dropped_steps_are_all_shown_and_use_up_no_limit(shop, create, limit):
    mails = [f"mail[customer {n}]" for n in range(8)]
    output = shop.run(create, agenda(["refund[bad]", *mails], ["mail[sorry]"]), **{limit: 2})
    assert (shop.log, output["stop_reason"]) == (["mail sorry"], "done")
    assert all(text in shop.asked("replan")[0] for text in ["No such order.", *mails])
