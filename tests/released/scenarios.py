"""How each stored thread came about: its pattern, its model's script and where it was left.

A script keeps no state. It goes by the prompt's name and by the data in the call, never by the
prompt's wording. Each order gives a receipt, and an answer lists the receipts in the call.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from agentgraphs import Budget

TASK = "Restock the larder."
ALL = "RCPT-quince RCPT-sorrel RCPT-tahini"
TWO = "RCPT-quince RCPT-sorrel"


@dataclass
class Scenario:
    pattern: str
    script: dict
    """Prompt name to a reply, or to a function of the call."""
    answer: str
    settings: dict = field(default_factory=dict)
    stops: dict = field(default_factory=lambda: {"approve_tools": ["order"]})
    """The keywords that make it pause."""
    approved: tuple = ("quince",)
    """Pauses that mention one of these were approved before the thread was left."""
    by_id: bool = True
    fails_at: Callable | None = None
    """Picks the model call that failed, if an error stopped the thread."""
    tools: tuple = ("low_stock", "price", "order")
    buyer: bool = False
    """Whether the tools are behind a nested ReAct agent, named buyer."""
    experts: bool = False
    """Whether two experts give prices, so that one must be selected."""
    inputs: tuple = ({"task": TASK},)
    """The input of each turn. The thread was left in the last one."""
    killed_at: str | None = None
    """The tool call that was about to start, if the process was killed."""
    recorded_with: dict = field(default_factory=dict)
    """Keywords that the graph had only while it was recorded."""
    opened_with: dict = field(default_factory=dict)
    """Keywords that the first releases did not need, and that a user must add after upgrading."""


def receipts(call):
    return " ".join(sorted(set(re.findall(r"RCPT-[a-z]+", call.text))))


def answer(call):
    return f"Answer: {receipts(call)}"


def verdict(call):
    return "Verdict: pass" if "RCPT-sorrel" in call.text else "NOTE-1\nVerdict: fail"


def act(call):
    """Look up a price, then order two things in turn."""
    for seen, action in [
        ("PRICE-quince", "price[quince]"),
        ("RCPT-quince", "order[quince]"),
        ("RCPT-sorrel", "order[sorrel]"),
    ]:
        if seen not in call.text:
            return f"Thought: On we go.\nAction: {action}"
    return f"Action: finish[{receipts(call)}]"


def act_once_told(call):
    return act(call) if "LESSON-1" in call.text else "Action: finish[Nothing.]"


def execute(call):
    """The first step is done once its price is on show."""
    if "PRICED" in call.text:
        return act(call)
    return "Action: finish[PRICED]" if "PRICE-yuzu" in call.text else "Action: price[yuzu]"


def cite(call):
    return "The larder holds FACT-quince [1]." if "FACT-quince" in call.text else "Unknown."


def failing(pattern, script, answer, fails_at, **settings):
    return Scenario(pattern, script, answer, settings, stops={}, fails_at=fails_at, tools=())


def nth(prompt, number):
    return lambda call, earlier: call.prompt == prompt and earlier.count(prompt) == number - 1


PLAN = """\
#E1 = low_stock[larder]
#E2 = price[yuzu]
#E3 = order[#item] for each #E1
#E4 = price[#E2]
"""
CALLS = """\
1. low_stock(place="larder")
2. price(item="yuzu")
3. order(item=#item) for each $1
4. price(item=$2)
"""
CHAIN = "#E1 = price[yuzu]\n#E2 = order[quince]\n#E3 = order[sorrel, unlike #E2]"
LOOK = "```python\nshort = low_stock('larder')\nprint([price(item) for item in short])\n```"
BUY = "```python\nanswer(' '.join([order(item) for item in short]))\n```"
PROGRAM = {"planner": LOOK, "replan": BUY}
READS = {"read_only": ["low_stock", "price"]}
PROSE = "1. Price the yuzu.\n2. Buy what is short."
SEARCH = {"search_tools": ["search"]}
STORM = {
    "planner": "Topic: the larder",
    "perspectives": "- A cook, who asks about WHO-cook.",
    "question": lambda call: "Any sorrel?" if "WHO-cook" in call.text else "Any quince?",
    "queries": lambda call: "sorrel" if "Any sorrel?" in call.text else "quince",
    "expert": cite,
    "outline": "## History",
    "revise": "## Larder stock\n## Larder use",
    "section": cite,
    "lead": cite,
}
LATS = {"text_sampler": act, "rater": "Score: 7", "judge": verdict, "reflector": "LESSON-1"}

SCENARIOS = {
    "rewoo": Scenario("rewoo", {"planner": PLAN}, ALL),
    "llm_compiler": Scenario("llm_compiler", {"planner": CALLS, "joiner": answer}, ALL),
    "adaptive": Scenario("adaptive", {"planner": PLAN, "checker": answer}, ALL),
    "hugginggpt": Scenario("hugginggpt", {"planner": PLAN, "selector": "quote"}, ALL, experts=True),
    "react": Scenario("react", {"text_agent": act}, TWO),
    "plan_execute": Scenario(
        "plan_execute",
        {
            "planner": PROSE,
            "text_agent": execute,
            "replan": lambda call: answer(call) if receipts(call) else "1. Buy what is short.",
        },
        TWO,
    ),
    "babyagi": Scenario(
        "babyagi", {"planner": PROSE, "text_agent": execute, "replan": "None"}, TWO
    ),
    "reflexion": Scenario(
        "reflexion",
        {"text_agent": act_once_told, "judge": verdict, "reflector": "LESSON-1"},
        TWO,
        opened_with=READS,
    ),
    "lats": Scenario("lats", LATS, TWO, {"branches": 2}, opened_with=READS),
    "storm": Scenario(
        "storm",
        STORM,
        "FACT-quince",
        {"perspectives": 1, "turns": 1},
        stops={"approve_tools": ["search"]},
        approved=("larder", "quince"),
        tools=("search",),
        opened_with=SEARCH,
    ),
    "plan_and_solve": failing(
        "plan_and_solve",
        {"planner": "I count them.\nAnswer: 17"},
        "17",
        nth("planner", 2),
        samples=3,
    ),
    "reflection": failing(
        "reflection",
        {
            "writer": "DRAFT-1",
            "critic": verdict,
            "reviser": lambda call: (
                TWO if "DRAFT-1" in call.text and "NOTE-1" in call.text else "?"
            ),
        },
        TWO,
        nth("reviser", 1),
    ),
    "self_discover": failing(
        "self_discover",
        {
            "select": "1, 23",
            "adapt": "- Count the JARS-1.",
            "implement": lambda call: "1. Count JARS-2." if "JARS-1" in call.text else "1. Guess.",
            "follow": lambda call: f"1. Done.\nAnswer: {17 if 'JARS-2' in call.text else 0}",
        },
        "17",
        nth("implement", 1),
    ),
    "tree_of_thoughts": failing(
        "tree_of_thoughts",
        {
            "proposer": "- Try WAY-1.\n- Try WAY-2.\n- Try WAY-3.",
            "rater": lambda call: "sure" if "WAY-2" in call.text else "impossible",
            "finisher": lambda call: f"Answer: {TWO if 'WAY-2' in call.text else 'lost'}",
            "judge": verdict,
        },
        TWO,
        nth("rater", 2),
        beam=1,
        max_depth=2,
    ),
    "program": Scenario("program", PROGRAM, ALL, READS),
    "program_between_rounds": Scenario(
        "program", PROGRAM, ALL, READS, stops={}, fails_at=nth("replan", 1)
    ),
    "nested": Scenario(
        "rewoo",
        {"planner": "#E1 = low_stock[larder]\n#E2 = buyer[Buy what is short.]", "text_agent": act},
        TWO,
        buyer=True,
    ),
    "plan_review": Scenario(
        "rewoo", {"planner": PLAN}, ALL, stops={"review_plan": True}, approved=()
    ),
    "answered_with_no_id": Scenario("react", {"text_agent": act}, TWO, by_id=False),
    "answered_with_no_id_in_a_plan": Scenario(
        "rewoo", {"planner": CHAIN}, TWO, approved=('"item": "quince"',), by_id=False
    ),
    # These reach the saved tasks of stages that hold no gate.
    "lats_sampling": Scenario(
        "lats",
        LATS,
        TWO,
        {"branches": 2},
        stops={},
        fails_at=nth("text_sampler", 4),
        opened_with={"read_only": ["low_stock", "price", "order"]},
    ),
    **{
        f"storm_{prompt}": Scenario(
            "storm",
            STORM,
            "FACT-quince",
            {"perspectives": 1, "turns": 1},
            stops={},
            fails_at=nth(prompt, 2),
            tools=("search",),
            opened_with=SEARCH,
        )
        for prompt in ("expert", "section")
    },
}


def program(*sources, answer=ALL, settings=READS, **fields):
    """A scenario of `program`. Each later source is written once the word before it is on show."""
    first, *later = sources

    def replan(call):
        return next(f"```python\n{code}\n```" for word, code in later[::-1] if word in call.text)

    script = {"planner": f"```python\n{first}\n```", "replan": replan}
    return Scenario("program", script, answer, settings, **fields)


def read_old_values(tool):
    """An expression that works only on values as version 0.2 gave them to a program."""
    parts = [
        f"{tool}('total').replace('.', ',')",  # A Decimal was text.
        f"{tool}('serial')[:4]",  # So was a big integer.
        f"{tool}('shelves')['1']",  # So was an integer key.
        f"json.loads({tool}('feed'))['jar']",  # JSON text was not parsed.
        f"{tool}('probe')['error']",  # An error result was data.
        f"{tool}('log')[7:]",
        f"{tool}('label').upper()",  # Bytes were text.
    ]
    return f"'/'.join([{', '.join(parts)}])"


OLD_VALUES = "9,50/1844/quince/sorrel/damp/mice/YUZU"
USE_OLD_VALUES = f"""\
import json
before = [{read_old_values("ledger")}, {read_old_values("stamp")}]
receipt = order('sorrel')
after = [{read_old_values("ledger")}, {read_old_values("stamp")}]
answer(' '.join([*before, receipt, *after]))"""
OLD_VALUES_USED = f"{OLD_VALUES} {OLD_VALUES} RCPT-sorrel {OLD_VALUES} {OLD_VALUES}"
LEDGER = {"settings": {"read_only": ["ledger"]}, "tools": ("ledger", "stamp", "order")}

RESTOCK = "answer(' '.join([order(item) for item in low_stock('larder')]))"
ORDER_THEN_FAIL = "first = order('quince')\nprint(first)\nprint(low_stock('larder')[7])"
CATCH_BY_TYPE = """\
caught = []
for name in ['missing', 'late', 'stuck']:
    try:
        shelf(name)
    except KeyError as error:
        caught.append(price('key ' + error.args[0]))
    except TimeoutError:
        caught.append(price('time ' + name))
print(order('quince'))"""

# These were first recorded with version 0.2.
SCENARIOS |= {
    "program_between_writes": program(RESTOCK, stops={}, killed_at="order(sorrel)"),
    "program_batch_with_the_first_answered": program(RESTOCK),
    "program_batch_with_the_second_answered": program(RESTOCK, approved=("sorrel",)),
    "program_question": program(
        "first = order('quince')\nanswer(first + ' ' + order(ask_user('What else?')))",
        answer=TWO,
        stops={},
    ),
    "program_chat": Scenario(
        "program",
        {"planner": lambda call: f"```python\n{RESTOCK}\n```" if TASK in call.text else "Hello."},
        ALL,
        READS | {"chat": True},
        inputs=({"messages": [("user", "Good morning.")]}, {"messages": [("user", TASK)]}),
    ),
    "program_untrusted": program(
        "first = order('quince')\nshort = low_stock('larder')\n"
        "answer(' '.join([first, order(short[1]), order(short[2])]))",
        stops={"untrusted": ["low_stock"]},
        approved=(),
    ),
    "program_reusing_a_write": program(
        ORDER_THEN_FAIL,
        ("RCPT-quince", "answer(order('quince') + ' ' + order('sorrel'))"),
        answer=TWO,
    ),
    "program_after_reusing_a_write": program(
        ORDER_THEN_FAIL,
        ("RCPT-quince", "both = [order('quince'), order('sorrel')]\nprint(both)"),
        ("RCPT-sorrel", "answer(' '.join([*both, order('tahini')]))"),
        approved=("quince", "sorrel"),
    ),
    "program_after_catching_by_type": program(
        CATCH_BY_TYPE,
        ("RCPT-quince", "answer(', '.join([*caught, order('sorrel')]))"),
        answer="PRICE-key missing, PRICE-time late, PRICE-time stuck, RCPT-sorrel",
        settings={"read_only": ["shelf", "price"]},
        tools=("shelf", "price", "order"),
        recorded_with={"budget": Budget(step_seconds=3)},
    ),
    "program_on_old_values": program(USE_OLD_VALUES, answer=OLD_VALUES_USED, **LEDGER),
    "saved_program_on_old_values": Scenario(
        "program",
        {},
        OLD_VALUES_USED,
        inputs=({"task": TASK, "saved_plan": USE_OLD_VALUES},),
        **LEDGER,
    ),
    "adaptive_in_a_later_round": Scenario(
        "adaptive",
        {
            "planner": "#E1 = order[quince]",
            "checker": lambda call: answer(call) if TWO in receipts(call) else "Missing: sorrel",
            "replan": "#E2 = price[yuzu]\n#E3 = order[sorrel]",
        },
        TWO,
    ),
    "llm_compiler_in_a_later_round": Scenario(
        "llm_compiler",
        {
            "planner": '1. order(item="quince")',
            "joiner": lambda call: answer(call) if TWO in receipts(call) else "Replan: sorrel",
            "replan": '2. price(item="yuzu")\n3. order(item="sorrel")',
        },
        TWO,
    ),
}

ONLY_IN_0_2 = {
    "program_on_old_values",  # A new program now gets exact values.
    "saved_program_on_old_values",
    "program_between_writes",  # A write is now on record before its tool is called.
    "program_after_catching_by_type",  # How often its reads are made now depends on timing.
}


def read_exact_values(tool):
    """An expression that shows the type of each value that a program gets."""
    return f"repr([{tool}(entry) for entry in ['total', 'serial', 'shelves', 'feed', 'label']])"


EXACT_VALUES = f"[Decimal('9.50'), {2**64}, {{1: 'quince'}}, {{'jar': 'sorrel'}}, b'yuzu']"
USE_EXACT_VALUES = f"answer({read_exact_values('stamp')} + order('sorrel'))"

# These were first recorded with version 0.3.
SCENARIOS["program_on_exact_values"] = program(
    USE_EXACT_VALUES, answer=f"{EXACT_VALUES}RCPT-sorrel", **LEDGER
)
SCENARIOS["program_after_catching_errors"] = program(
    CATCH_BY_TYPE.replace(", 'stuck'", ""),
    ("RCPT-quince", "answer(', '.join([*caught, order('sorrel')]))"),
    answer="PRICE-key missing, PRICE-time late, RCPT-sorrel",
    settings={"read_only": ["shelf", "price"]},
    tools=("shelf", "price", "order"),
)

TURNS = ["Is there quince?", "Is there sorrel?", "Is there tahini?", "Is there yuzu?"]
CONVERSATION = Scenario(
    "rewoo",
    {"planner": "#E1 = price[yuzu]", "solver": "Answer: There is."},
    "There is.",
    stops={},
)
