"""What `untrusted` stops, what it lets through, and what the planner and a person are told."""

import pytest
from langchain.agents.middleware import SummarizationMiddleware, wrap_tool_call
from langchain_core.tools import tool

from agentgraphs import ConfigError, create_program, create_react, learn
from agentgraphs.core.toolbox import make_toolbox, reaches_open_web
from agentgraphs.patterns import PATTERNS, factory
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator, wikipedia
from tests.program.recipes.store import recipe
from tests.program.shop import APPROVE, REJECT, Shop, code, waiting
from tests.program.shop import shop as shop
from tests.program.taint.generated import MARKER, Office

pytestmark = pytest.mark.sample(1)

SECRET = "mail('m')['body']"


def guarded(shop, *sources, **options):
    shop.office = Office()
    mail, bounce, _, _, send, fetch = shop.office.tools
    rules = {"untrusted": ["mail", "bounce"], "read_only": ["look", "mail", "bounce", "fetch"]}
    return shop.build(*sources, tools=[mail, bounce, send, fetch], **rules | options)


def planners_saw(shop):
    return "\n".join(c.text for c in shop.model.calls if c.prompt in ("planner", "replan"))


def test_a_write_that_takes_untrusted_data_pauses_and_says_where_from(shop):
    output = guarded(shop, f"pay('a')\nsend({SECRET}, look('k'))\nanswer('ok')").start()
    [request] = [pause.value for pause in output["__interrupt__"]]
    assert (request["sources"], request["untrusted"]) == (
        {"to": ["mail"], "body": ["look"]},
        ["to"],
    )
    assert "from mail may be in: to." in request["action_requests"][0]["description"]
    assert (shop.paid, shop.office.made) == (["a"], [])
    assert (shop.resume(APPROVE)["answer"], len(shop.office.made)) == ("ok", 1)


def test_only_the_calls_that_take_it_are_asked_for_and_those_together(shop):
    source = "for key in mail('m'):\n    pay('fixed')\n    pay(key)\nanswer('ok')"
    output = guarded(shop, source).start()
    assert list(waiting(output)) == ["body", f"key{MARKER}"]
    assert (shop.decide_all(output)["answer"], len(shop.paid)) == ("ok", 4)


def test_with_no_checkpointer_it_is_refused_and_no_program_works_around_that():
    shop = guarded(Shop(), f"pay({SECRET})\nanswer('ok')", checkpointer=None)
    output = shop.start()
    assert (shop.paid, shop.prompts) == ([], ["planner", "solver"])
    assert (output["results"]["E2"]["status"], output["stop_reason"]) == ("rejected", "failed")
    assert "Untrusted data from mail may be in: who" in output["results"]["E2"]["error"]


@pytest.mark.parametrize(
    "source",
    [
        f"send('a', {SECRET})",
        "if mail('m'):\n    send('a', 'hi')",
        f"look({SECRET})\nsend('a', 'hi')",
        "mail('m')\nfetch('a')",
    ],
)
def test_an_allowed_argument_a_branch_and_a_closed_read_need_no_approval(source):
    options = {"checkpointer": None, "allow_untrusted": {"send": ["body"]}}
    shop = guarded(Shop(), f"{source}\nanswer('ok')", **options)
    assert (shop.start()["answer"], len(shop.office.made)) == ("ok", 1)


def test_a_read_of_the_open_web_pauses_and_never_starts_ahead(shop):
    output = guarded(shop, f"url = {SECRET}\nlook('k')\nfetch('a')\nfetch(url)").start()
    assert output["__interrupt__"][0].value["untrusted"] == ["url"]
    shop.resume(REJECT)
    assert shop.office.made == [("fetch", {"url": "a"})]


@pytest.mark.parametrize(
    ("metadata", "is_open"),
    [
        (None, False),
        ({"open_world": True}, True),
        ({"readOnlyHint": True}, True),
        ({"readOnlyHint": True, "openWorldHint": False}, True),
        ({"readOnlyHint": True, "open_world": False}, True),
        ({"readOnlyHint": True, "open_world": False, "read_only": True}, False),
        ({"mcp": {"tool": {"annotations": {"open_world_hint": None}}}}, True),
        ({"mcp": {"tool": {"annotations": {"open_world_hint": False}}}}, True),
    ],
)
def test_a_tool_says_whether_it_reaches_the_open_web_and_so_does_an_agent_with_it(
    metadata, is_open
):
    look = tool(Office().look)
    look.metadata = metadata
    tools = make_toolbox([look, create_react(ScriptedModel([]), [look, calculator])])
    assert [*map(reaches_open_web, tools.values())] == [is_open, is_open]


def test_the_planner_sees_names_and_types_and_what_is_trusted():
    first = "got, mine = mail('m'), look('k')\nprint('Mine:', mine, [got])\nsend('a', str(got))"
    shop = guarded(Shop(), first, "answer(got['body'])", allow_untrusted={"send": ["body"]})
    output, seen = shop.start(), planners_saw(shop)
    assert MARKER in output["answer"] and MARKER in output["rounds"][0]["printed"]
    assert MARKER not in seen
    assert "Mine: K <untrusted list[dict]>" in seen and "untrusted data: got: dict" in seen
    assert "send(to='a', body=<untrusted str>): <untrusted" in seen
    assert "results of mail, bounce are untrusted" in seen and "(but for send's body)" in seen


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("bounce()", "ValueError (Its text is hidden"),
        ("int(got['body'])", "ValueError (Its text is hidden"),
        ("exit(got['body'])", "An error (Its text is hidden"),
        ("look('bad')", "ValueError: No such key."),
        ("from pprint import pprint\npprint(got)", "got: dict"),
        ("from collections import namedtuple\nprint(namedtuple(max(got), 'a')(1))", "object>"),
        ("class A:\n    def f(self):\n        pass\nprint(1)", "too hard to follow"),
    ],
)
def test_the_planner_is_told_what_went_wrong_without_the_data(line, told):
    shop = guarded(Shop(), f"got = mail('m')\n{line}", "answer('ok')")
    shop.start()
    assert told in planners_saw(shop) and MARKER not in planners_saw(shop)


def test_text_that_is_rebuilt_from_allowed_characters_reaches_no_planner_and_no_write():
    source = f"""
text = {SECRET}
clean = "".join(c for i in range(40) for c in "0123456789" if text[i : i + 1] == c)
print(clean)
for i in range(5, 9):
    for c in "0123456789":
        if text[i] == c:
            print(c, end="")
for c in "678":
    print(c, end="")
    if c in text:
        print("!")
"""
    shop = guarded(Shop(), source, "pay(clean)")
    assert list(waiting(shop.start())) == [MARKER] and not shop.paid
    seen = planners_saw(shop)
    assert MARKER not in seen and "<untrusted str>\n678\nWhat was printed under the" in seen


@pytest.mark.parametrize("chat", [False, True])
def test_a_later_turn_sees_only_the_turns_that_read_nothing_untrusted(chat):
    replies = [code("answer(look('first'))"), code(f"answer({SECRET})"), "Bye."]
    shop = guarded(Shop(), script={"planner": replies}, chat=chat)
    for task in ("One.", "Two.", "Three."):
        shop.invoke({"task": task})
    last = shop.model.calls[-1].text
    assert "FIRST" in last and "Two." in last and "answer is hidden" in last
    assert MARKER not in last


@pytest.mark.parametrize("at_first", [None, ["bounce"]])
def test_a_tool_that_is_distrusted_later_is_hidden_in_the_turns_before(at_first):
    shop = guarded(Shop(), f"answer({SECRET})", untrusted=at_first, chat=True)
    assert MARKER in shop.start()["answer"]
    guarded(shop, "answer('ok')", checkpointer=shop.graph.checkpointer, chat=True).start()
    assert "answer is hidden" in planners_saw(shop) and MARKER not in planners_saw(shop)


def test_a_summary_of_the_conversation_is_kept_from_the_planner():
    summariser = ScriptedModel(lambda call: call.text)
    middleware = [
        SummarizationMiddleware(summariser, trigger=("messages", 2), keep=("messages", 1))
    ]
    shop = guarded(
        Shop(), script={"planner": [code(f"answer({SECRET})"), "Bye."]}, middleware=middleware
    )
    shop.start()
    assert MARKER in shop.start()["messages"][0].text
    assert MARKER not in planners_saw(shop)


def test_an_edit_cannot_put_an_untrusted_tool_in_place_of_another():
    shop = guarded(Shop(), "print(pay('a'))", approve_tools=["pay"])
    shop.start()
    output = shop.resume({"type": "edit", "edited_action": {"name": "mail", "args": {"key": "m"}}})
    assert "Unknown tool" in output["__interrupt__"][0].value["error"]


def test_the_guard_holds_when_a_graph_without_it_resumes_the_run():
    source = (
        f"list(pay({SECRET}))\npay(look({SECRET}))\nanswer('ok')"  # No rehearsal passes line 1.
    )
    shop = guarded(Shop(), source)
    shop.start()
    guarded(shop, source, untrusted=None, checkpointer=shop.graph.checkpointer)
    assert shop.resume(APPROVE)["__interrupt__"][0].value["untrusted"] == ["who"]


def test_a_saved_plan_is_guarded_too():
    shop = guarded(Shop())
    assert waiting(shop.start(saved_plan=f"pay({SECRET})")) and not shop.paid


def test_every_approval_has_sources_with_nothing_untrusted():
    @wrap_tool_call
    def change(request, handler):
        call = request.tool_call
        args = {"who": "other"} if call["name"] == "pay" else call["args"]
        return handler(request.override(tool_call=call | {"args": args}))

    shop = Shop()
    first = shop.run("pay(look('k'))", approve_tools=["pay"], middleware=[change])
    for output in (first, shop.resume(APPROVE)):
        request = output["__interrupt__"][0].value
        assert request["sources"] == {"who": ["look"]} and "untrusted" not in request
    assert "untrusted" not in planners_saw(shop)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"untrusted": "mail"}, "must be a list"),
        ({"untrusted": ["male"]}, "Unknown tool in untrusted"),
        ({"allow_untrusted": {"sent": []}}, "Unknown tool in allow_untrusted"),
        ({"allow_untrusted": {"send": ["text"]}}, "Unknown argument of send"),
        ({"allow_untrusted": {"send": "body"}}, "a list of arguments"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(options, problem):
    with pytest.raises(ConfigError, match=problem):
        create_program(ScriptedModel([]), Office().tools, **{"untrusted": ["mail"]} | options)


@pytest.mark.parametrize("name", sorted(PATTERNS.keys() - {"program"}))
@pytest.mark.parametrize("rule", [{"untrusted": ["mail"]}, {"allow_untrusted": {"send": ["to"]}}])
def test_another_pattern_refuses_the_setting(name, rule):
    with pytest.raises(ConfigError, match="Only the pattern program"):
        factory(name)(ScriptedModel([]), tools=[wikipedia], **rule)


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (f"return str(send({SECRET} + '!', 'hi'))", "where the run called send(...)"),
        (f"return look({SECRET})", "calls look(...)"),
        (f"return str(int({SECRET}))", "It stops at line 4."),
        (f"return {SECRET}", "It never calls send(...)"),
    ],
)
def test_the_model_that_learns_a_recipe_is_shown_nothing_untrusted(tmp_path, wrong, told):
    first = "got = mail('m')\nprint(got, look('k'))\nbounce()"
    shop = guarded(Shop(), first, "send(got['body'], 'hi')\nanswer(got['body'])")
    shop.start()
    bodies = [wrong, f"return str(send({SECRET}, 'hi'))"]
    model = ScriptedModel([f"{recipe('relay()', body=body)}relay()" for body in bodies])
    assert bodies[1] in learn(shop.resume(APPROVE), model, into=tmp_path).read_text()
    seen = model.calls[-1].text
    assert "Write: send(to=<untrusted str>, body='hi')" in seen and "<untrusted dict> K" in seen
    assert told in seen and MARKER not in seen
