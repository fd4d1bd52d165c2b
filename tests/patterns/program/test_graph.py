"""What a program can do, and how its turn goes on after each way of ending."""

import pytest
from langgraph.types import Command
from pydantic import BaseModel

from agentgraphs import Budget, ConflictError, InputError, ModelError, PlanError
from tests.program.shop import APPROVE, REJECT, code, used, waiting
from tests.program.shop import shop as shop

pytestmark = pytest.mark.sample(1)


class Total(BaseModel):
    total: int


@pytest.mark.parametrize(("value", "text"), [("'Hi'", "Hi"), ("''", ""), ("None", "null")])
def test_answer_ends_the_run_there(shop, value, text):
    output = shop.run(f"pay('a')\nanswer({value})\npay('b')")
    assert (output["answer"], output["stop_reason"]) == (text, "done")
    assert (shop.paid, used(output)) == (["a"], (1, 1, 1))


def test_a_reply_with_no_code_is_the_answer(shop):
    output = shop.run(script={"planner": "Hello."})
    assert (output["answer"], output["rounds"], shop.prompts) == ("Hello.", [], ["planner"])


@pytest.mark.parametrize(("value", "calls"), [("{'total': 3}", 1), ("'three'", 2)])
def test_only_an_answer_that_does_not_fit_goes_to_the_formatter(shop, value, calls):
    script = {"formatter": '{"total": 3}'}
    output = shop.run(f"answer({value})", response_format=Total, script=script)
    assert (output["output"], len(shop.prompts)) == ({"total": 3}, calls)


def test_replan_sees_what_was_printed_and_keeps_the_variables(shop):
    first = "seen, hidden = look('ab'), look('cd')\nreceipt = pay('a')\nprint(seen)"
    output = shop.run(first, "answer(hidden + ' ' + receipt)")
    assert "AB" in shop.model.calls[1].text and "CD" not in shop.model.calls[1].text
    assert (output["answer"], used(output)) == ("CD paid a", (2, 3, 3))
    assert (sorted(shop.looked), shop.paid) == (["ab", "cd"], ["a"])
    assert [(step["round"], step["line"]) for step in output["steps"]] == [(1, 1), (1, 1), (1, 2)]


def test_llm_gives_text_or_a_value_of_its_schema(shop):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    script = {"worker": lambda call: '{"n": 2}' if "Count" in call.question else "ho"}
    output = shop.run(f"answer(llm('Say') * llm('Count', {schema})['n'])", script=script)
    assert (output["answer"], used(output)) == ("hoho", (3, 0, 2))


def test_a_model_error_in_mid_program_raises_and_resumes(shop):
    script = {"worker": [ModelError("Down."), "b"]}
    with pytest.raises(ModelError, match="Down"):
        shop.run("pay('a')\npay(llm(look('x')))\nanswer('ok')", script=script)
    assert used(shop.invoke(None)) == (2, 3, 4)
    assert (shop.looked, shop.paid) == (["x"], ["a", "b"])


def test_each_question_pauses_for_its_own_reply(shop):
    output = shop.run("for n in (1, 2):\n    pay(ask_user('Who?'))\nanswer('ok')")
    assert output["__interrupt__"][0].value == {"type": "question", "question": "Who?"}
    assert "text" in shop.resume(APPROVE)["__interrupt__"][0].value["error"]
    shop.resume("a")
    assert (shop.resume("b")["answer"], shop.paid) == ("ok", ["a", "b"])


@pytest.mark.parametrize("has_thread_id", [False, True])
def test_with_no_checkpointer_the_question_is_the_answer(shop, has_thread_id):
    if not has_thread_id:
        del shop.config["configurable"]
    output = shop.run("pay(ask_user('Who?'))", checkpointer=None)
    assert (output["answer"], shop.paid, "__interrupt__" in output) == ("Who?", [], False)


def test_a_turn_keeps_the_conversation_and_the_inputs(shop):
    shop.build(script={"planner": [code("pay('a')\nanswer(len(inputs))")]})
    first = shop.start(saved_plan="pay(inputs['who'])\nanswer('FIRST')", inputs={"who": "a"})
    second = shop.start()
    assert (first["answer"], second["answer"], shop.paid) == ("FIRST", "1", ["a", "a"])
    assert (len(second["rounds"]), used(second)) == (1, (1, 1, 1))
    assert "FIRST" in shop.model.calls[0].text


def test_a_failing_tool_raises_its_own_error(shop):
    output = shop.run("try:\n    look('bad')\nexcept ValueError as error:\n    answer(str(error))")
    assert (output["answer"], output["results"]["E1"]["status"]) == ("No such key.", "failed")


def test_after_an_error_the_program_carries_on(shop):
    output = shop.run("receipt = pay('a')\nlook('bad')\npay('b')", "pay('b')\nanswer(receipt)")
    for fact in ("line 2", "No such key.", "pay(who='a'): paid a"):
        assert fact in shop.model.calls[1].question
    assert (output["answer"], shop.looked, shop.paid) == ("paid a", ["bad"], ["a", "b"])


def test_an_uncaught_rejection_is_explained_and_not_worked_around(shop):
    shop.run("pay('a')\nanswer('Paid.')", "pay('b')", approve_tools=["pay"])
    output = shop.resume(REJECT | {"message": "Too much."})
    assert (output["answer"], shop.prompts, shop.paid) == ("Explained.", ["planner", "solver"], [])
    assert "Too much." in shop.model.calls[1].question


@pytest.mark.parametrize(("then", "text"), [("answer('No.')", "No."), ("print(1)", "Explained.")])
def test_a_caught_rejection_gets_no_further_program_either(shop, then, text):
    shop.run(f"try:\n    pay('a')\nexcept PermissionError:\n    {then}", approve_tools=["pay"])
    assert (shop.resume(REJECT)["answer"], shop.paid) == (text, [])


def test_each_program_is_reviewed_and_an_edit_is_checked(shop):
    [pause] = shop.run("pay(look('a'))", "answer(look('b'))", review_plan=True)["__interrupt__"]
    assert (pause.value["plan"].strip(), pause.value["writes"]) == ("pay(look('a'))", ["pay"])
    [pause] = shop.resume({"type": "edit", "plan": "pay('b')\npey('c')"})["__interrupt__"]
    assert "pey" in pause.value["error"] and shop.paid == shop.looked == []
    [pause] = shop.resume({"type": "edit", "plan": "pay('c')"})["__interrupt__"]
    assert (pause.value["writes"], shop.paid) == ([], ["c"])
    assert (shop.resume(REJECT)["stop_reason"], shop.looked) == ("rejected", [])


def test_approving_a_program_approves_none_of_its_calls(shop):
    shop.run("pay('a')", review_plan=True, approve_tools=["pay"])
    assert (list(waiting(shop.resume(APPROVE))), shop.paid) == (["a"], [])


def test_a_saved_program_that_only_prints_is_not_rewritten(shop):
    output = shop.build().start(saved_plan="pay('a')\nprint(1)")
    assert (output["stop_reason"], shop.prompts) == ("done", ["solver"])


@pytest.mark.parametrize("plan", ["pay('a')\npey('b')", [{"tool": "pay"}]])
def test_an_invalid_saved_program_makes_no_call(shop, plan):
    with pytest.raises(PlanError):
        shop.build().start(saved_plan=plan)
    assert shop.paid == shop.prompts == []


def test_max_rounds_ends_a_run_of_errors(shop):
    output = shop.run(*["look('bad')"] * 3, max_rounds=2)
    assert (output["stop_reason"], shop.prompts) == ("budget", ["planner", "replan", "solver"])


def test_writes_are_reported_even_if_no_further_program_can_be_used(shop):
    output = shop.run("pay('a')\nlook('bad')", *["pey("] * 3)
    assert (output["answer"], output["stop_reason"]) == ("Explained.", "failed")
    assert "pay(who='a'): paid a" in shop.model.calls[-1].question


def ledger():
    """List the invoices."""
    return [{"cents": n, "note": "PRIVATE " * 50} for n in range(8_000)]


@pytest.mark.slow
@pytest.mark.parametrize("budget", [Budget(), Budget(tool_calls=2), Budget(tokens=1_000_000)])
def test_megabytes_are_summed_and_reach_no_prompt(shop, budget):
    first = "rows = ledger()\ntotal = sum(row['cents'] for row in rows if row['cents'] % 2)"
    second = "pay('a')\npay('b')\nanswer(total)"
    output = shop.run(f"{first}\nprint(total)", second, tools=[ledger], budget=budget)
    assert output["answer"] == ("Explained." if budget.tool_calls else "16000000")
    assert not any("PRIVATE" in call.text for call in shop.model.calls)


def test_with_no_model_call_left_the_answer_lists_calls_and_prints_but_no_results(shop):
    inner = type(shop)().build("ledger()\npay('a')\nprint(6 * 7)", tools=[ledger], name="inner")
    shop.run("answer(inner('Go.'))", tools=[inner.graph], budget=Budget(model_calls=3))
    text = shop.graph.get_state(shop.config).values["results"]["E1"]["value"]
    assert "pay(who='a'): done" in text and "42" in text and "PRIVATE" not in text


def test_a_reply_that_quotes_the_program_does_not_run_it_again(shop):
    output = shop.run("pay('a')", "pay('a')", "answer('Paid.')")
    assert (shop.paid, output["answer"]) == (["a"], "Paid.")
    assert "looks like a repeat" in shop.model.calls[-1].question


def test_a_write_from_a_round_before_the_error_is_not_made_again(shop):
    output = shop.run("print(pay('a'))", "1 / 0", "answer(pay('a'))", "answer('Paid.')")
    assert (output["answer"], shop.paid) == ("Paid.", ["a"])


def test_running_out_of_rounds_is_not_done(shop):
    assert shop.run("print(1)", max_rounds=1)["stop_reason"] == "budget"


def test_a_tools_key_error_holds_the_key(shop):
    def find(key: str):
        """Find a record."""
        raise KeyError(key)

    source = "try:\n    find('a')\nexcept KeyError as error:\n    answer(error.args[0])"
    assert shop.run(source, tools=[find])["answer"] == "a"


def test_the_model_is_told_why_a_call_was_edited_and_not_to_carry_on(shop):
    options = {"script": {"solver": ["Answer: Paid b."]}, "approve_tools": ["pay"], "max_rounds": 1}
    pauses = waiting(shop.run("pay('a')\npay('c')\nanswer('ok')", **options))
    edit = {"type": "edit", "edited_action": {"args": {"who": "b"}}, "message": "It is b's turn."}
    shop.resume({pauses["a"].id: edit, pauses["c"].id: REJECT})
    prompt = shop.model.calls[-1].text
    assert "It is b's turn." in prompt and "carry on" not in prompt


def test_a_refusal_after_the_turn_has_ended_raises_and_a_repeated_approval_does_not(shop):
    [pause] = shop.run("pay('a')\nanswer('ok')", approve_tools=["pay"])["__interrupt__"]
    for _ in range(2):
        assert shop.resume({pause.id: APPROVE})["answer"] == "ok"
    for late in (REJECT, {pause.id: REJECT}):
        with pytest.raises(ConflictError, match="has ended"):
            shop.resume(late)
    assert shop.paid == ["a"]


def test_a_resume_that_lacks_the_turns_context_keeps_the_pause(shop):
    shop.build(approve_tools=["pay"], context_schema=dict)
    job, context = {"task": "Pay.", "saved_plan": "pay('a')\nanswer('ok')"}, {"user": "kim"}
    shop.graph.invoke(job, shop.config, context=context)
    with pytest.raises(InputError, match="context"):
        shop.resume(APPROVE)
    assert shop.graph.get_state(shop.config).interrupts and not shop.paid
    output = shop.graph.invoke(Command(resume=APPROVE), shop.config, context=context)
    assert (output["answer"], shop.paid) == ("ok", ["a"])


def test_a_saved_program_that_fails_says_why_with_no_model(shop):
    output = shop.build().start(saved_plan="pay('a')\nanswer({}['price'])")
    assert "KeyError" in output["answer"] and "pay(who='a')" in output["answer"]
    assert (output["stop_reason"], shop.model.calls) == ("failed", [])
