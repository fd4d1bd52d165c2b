"""The review of a program's changes at a real pseudo-terminal, dry runs, and `changes`."""

import getpass
import json
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentgraphs import save_plan
from agentgraphs.cli import main
from tests.cli.test_program import notes
from tests.cli.test_program import writes as writes
from tests.terminal import Terminal

pytestmark = pytest.mark.sample(1)

BANK = '''
from pathlib import Path

from agentgraphs import ToolError, declare

debts = {"a": [1], "b": [2], "c": [3], "moving": [4, 9]}


def record(line):
    with Path("notes.txt").open("a") as notes:
        print(line, file=notes)


@declare(read_only=True)
def owed(who: str) -> int:
    """What someone is owed. One debt changes after it is first read."""
    return debts[who].pop(0) if debts[who][1:] else debts[who][0]


def pay(who: str, amount: int):
    """Pay someone."""
    record(f"{who}={amount}")
    return {"id": f"receipt-{who}"}


pay = declare(pay, undo=lambda args, receipt: record(f"-{receipt['id']}"))


def mail(text: str):
    """Send a mail."""
    record(text)


def cap(changes):
    total = sum(change["args"].get("amount", 0) for change in changes)
    if total > 5:
        raise ToolError(f"{total} is over the limit.")
    return total > 3


tools = [owed, pay, mail]
'''
TOOLS = ("--tools", "creditors:tools")
RUN = ("run", "Pay them", *TOOLS, "-q")
EACH = ("run", "Pay #input.who", "--inputs", "people.csv", *TOOLS, "-q")
RULE = ("--rule", "creditors:cap")
LOOP = "for who in 'abc':\n    pay(who, owed(who))\nanswer('Paid.')"
CHAIN = "for who in 'abc':\n    mail(pay(who, owed(who))['id'])\nanswer('Paid.')"
ROW = "pay(inputs['who'], owed(inputs['who']))\nanswer('Paid.')"
ALL = ["a=1", "b=2", "c=3"]


@pytest.fixture(autouse=True)
def bank(model):
    Path("creditors.py").write_text(BANK)
    Path("people.csv").write_text("who\na\nb\nc\n")
    yield
    sys.modules.pop("creditors", None)


@pytest.fixture
def person(model, monkeypatch):
    """Run a command at a terminal, where these lines are typed and then Ctrl-D."""

    def call(*words, types=()):
        with (
            Terminal() as terminal,
            open(os.dup(terminal.device)) as keyboard,  # noqa: PTH123
            open(os.dup(terminal.device), "w", buffering=1) as screen,  # noqa: PTH123
            monkeypatch.context() as patch,
        ):
            for name, stream in {"stdin": keyboard, "stdout": screen, "stderr": screen}.items():
                patch.setattr(sys, name, stream)
            terminal.type("".join(f"{line}\n" for line in types) + "\x04")
            status = main(words)
        text = terminal.text
        return SimpleNamespace(
            status=status, text=text, raw=terminal.raw, asked=text.count("[y]es")
        )

    return call


def test_all_changes_are_shown_by_tool_and_approved_at_once(person, writes):
    writes(CHAIN)
    ran = person(*RUN, types=["y"])
    assert 'pay: 3 changes\n  Row  who  amount\n  1    "a"  1\n  3    "b"  2\n' in ran.text
    assert """mail: 3 changes\n  Row  text\n  2    "<the result of row 1['id']>"\n""" in ran.text
    assert (ran.status, ran.asked, len(notes())) == (0, 1, 6)
    assert not re.search("Shortened|partial|changed|UNTRUSTED", ran.text)


@pytest.mark.parametrize(
    ("typed", "made"),
    [
        (["n"], []),
        (["l 2", "y"], ["a=1", "c=3"]),
        (["l", "1 - 2", "y"], ["c=3"]),
        (["l1", "leave out 3", "yes"], ["b=2"]),
        (["l 1,2", "l none", "y"], ALL),
        (["l 1-3", "y"], []),
        (["l 2", "n"], []),
        (["", "yep", "y 2", "l 0", "l 4", "l 3-1", "l 1-", "l", "", "v 9", "l 3", "y"], ALL[:2]),
    ],
)
def test_what_is_typed_decides(person, writes, typed, made):
    writes(LOOP)
    assert (person(*RUN, types=typed).status, notes()) == (0, made)


def test_a_person_hears_what_goes_with_a_change_before_saying_yes(person, writes):
    writes(CHAIN)
    ran = person(*RUN, types=["l 1, 3", "y"])
    assert "Left out: 1-4. That includes 2, 4," in ran.text
    assert "Make 2 of the 6 changes?" in ran.text
    assert notes() == ["c=3", "receipt-c"]


def test_a_tools_changes_are_left_out_by_its_name(person, writes):
    writes(CHAIN)
    assert (person(*RUN, types=["l nothing", "l mail", "y"]).status, notes()) == (0, ALL)


def test_what_changed_during_a_review_comes_first_in_a_long_list(person, writes):
    writes("for n in range(30):\n    pay('x', n)\npay('b', owed('moving'))\nanswer('')")
    second = person(*RUN, types=["y", "n"]).text.split("[y]es")[1]
    assert re.search('Since the last review\n +31 +"b" +9 +new or different\n +1 ', second)


@pytest.mark.slow
def test_a_long_list_says_what_is_shortened_and_can_be_seen_whole(person, writes):
    writes("mail('x' * 300 + 'END')\nfor n in range(1000):\n    pay(f'p{n}', n)\nanswer('')")
    first, some, whole, _ = person(*RUN, types=["v 500", "v", "n"]).text.split("[y]es")
    assert len(first.splitlines()) < 40
    assert max(map(len, first.splitlines())) <= 100
    assert "… and 980 more: 22-1001" in first
    assert "Shortened: 980 changes not shown, 1 value cut short at …. Type v" in first
    assert re.findall(r'"p(\d+)"', some) == ["498"]
    assert re.findall(r'"p(\d+)"', whole) == [*map(str, range(1000))]
    assert ("END" in first, "END" in whole) == (False, True)


def test_text_stays_text(person, writes):
    writes(r"mail('\x1b[2J\x9b[red]a\n  2  b\u202e\u200b')" + "\nanswer('')")
    ran = person(*RUN, types=["v", "n"])
    assert ran.text.count(r'"\u001b[2J\x9b[red]a\n  2  b\u202e\u200b"') == 2
    assert not re.search("\x1b\\[2J|[\x9b\u202e\u200b]", ran.raw)


def test_a_partial_list_says_so(person, writes):
    writes("if pay('a', 1)['id'] == 'receipt-a':\n    pay('b', 2)\nanswer('Paid.')")
    first, second, _ = person(*RUN, types=["y", "y"]).text.split("[y]es")
    assert ("is partial" in first, "is partial" in second, notes()) == (True, False, ALL[:2])


def test_changed_data_is_shown_again(person, writes):
    writes("pay('a', 1)\npay('b', owed('moving'))\nanswer('Paid.')")
    first, second, _ = person(*RUN, types=["y", "y"]).text.split("[y]es")
    assert ('"b"  4' in first, '"b"  9' in second, "data changed" in second) == (True,) * 3
    assert notes() == ["a=1", "b=9"]


def test_untrusted_arguments_are_named_even_in_rows_that_are_not_shown(person, writes):
    writes("for n in range(30):\n    pay('x', n)\npay('a', owed('a'))\nanswer('')")
    ran = person(*RUN, "--untrusted", "owed", types=["n"])
    assert "UNTRUSTED: amount may come from owed (row 31)" in ran.text


def test_nobody_is_asked_with_yes_with_no_terminal_or_with_no_write(person, cli, writes):
    writes(LOOP, LOOP, "answer(owed('a'))")
    assert (person(*RUN, "--yes").status, cli(*RUN).status, person(*RUN).status) == (0, 0, 0)
    assert notes() == ALL * 2


@pytest.mark.parametrize("flags", [("--approve", "pay"), ("--untrusted", "owed"), RULE])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_yes_does_not_stand_in_for_a_person_who_is_required(person, writes, flags, is_resumed):
    writes(LOOP.replace("abc", "ac"))
    run = (*RUN, *flags, "--thread", "t")
    if is_resumed:
        person(*run)
    ran = person(*run, "--yes")
    assert (ran.status, ran.asked, notes()) == (1, 1, [])


def test_a_rule_refuses_and_never_takes_the_question_away(person, writes):
    writes(LOOP, LOOP.replace("abc", "a"), LOOP.replace("abc", "b"))
    assert person(*RUN, *RULE, types=["y"]).asked == 1
    assert person(*RUN, *RULE, "--yes").asked == 0
    assert notes() == ALL[:2]


def test_a_saved_program_and_a_recipe_are_reviewed(person, model):
    save_plan("Pay them", LOOP, "plan.json")
    ran = person("run", "--plan", "plan.json", *TOOLS, "-q", types=["l 1", "y"])
    assert "Made: pay (2). Not made: pay (1)." in ran.text
    Path("book").mkdir()
    source = 'def tip(who: str) -> str:\n    """Tip."""\n    pay(who, 7)\n    return "Tipped."\n'
    Path("book/tip.py").write_text(f"# agentgraphs recipe 2\n{source}")
    recipe = ("run", "--recipes", "book", "--recipe", "tip", *TOOLS)
    assert person(*recipe, "--input", "who=d", types=["y"]).asked == 1
    assert person(*recipe, "--inputs", "people.csv", types=["l 2", "y"]).status == 0
    assert (sorted(notes()), model.requests) == (["a=7", "b=2", "c=3", "c=7", "d=7"], [])


@pytest.mark.parametrize(("flags", "typed", "by"), [((), "l 2\ny\n", None), (["-y"], "", "--yes")])
def test_a_paused_review_resumes_and_the_record_says_who_decided(
    person, cli, writes, flags, typed, by
):
    writes(LOOP)
    assert "again to resume" in person(*RUN, "--thread", "t").text
    waiting = cli("changes", "--thread", "t")
    assert (waiting.out, "not finished: Pay them" in waiting.err) == ("0 changes\n", True)
    assert cli(*RUN, "--thread", "t").status == 1  # With no terminal, it still needs a decision.
    assert "began with no --rule" in cli(*RUN, "--thread", "t", *RULE).err
    assert cli(*RUN, "--thread", "t", *flags, stdin=typed).status == 0
    changes = json.loads(cli("changes", "--thread", "t", "--json").out)
    assert [change["status"] for change in changes] == ["ok", "ok" if by else "rejected", "ok"]
    assert {change["decision"]["by"] for change in changes} == {by or getpass.getuser()}
    listed = cli("changes", "--thread", "t").out
    assert re.search(
        rf'{changes[2]["id"][:8]} +"c" +3 +made +approved by {by or getpass.getuser()}\n', listed
    )


def test_changes_needs_a_thread_that_exists(cli, writes):
    assert "There is no .agentgraphs" in cli("changes", "--thread", "t").err
    cli(*RUN, "--thread", "t")
    ran = cli("changes", "--thread", "u")
    assert (ran.status, "no thread 'u'" in ran.err) == (1, True)


def test_a_dry_run_lists_the_changes_and_teaches_nothing(cli, writes):
    writes(LOOP, LOOP, LOOP)
    ran = cli(*RUN, "--dry-run", "--approve", "pay")
    assert (ran.status, '  3    "c"  3\n' in ran.out, "dry run" in ran.out) == (0, True, True)
    Path("run.json").write_text(output := cli(*RUN, "--dry-run", "--json").out)
    assert [change["status"] for change in json.loads(output)["changes"]] == ["planned"] * 3
    assert "it was a dry run" in cli("learn", "run.json", "--into", "book").err
    capped = cli(*RUN, "--dry-run", *RULE)
    assert (capped.status, "would refuse these changes: 6 is over" in capped.err) == (1, True)
    assert notes() == []


@pytest.mark.parametrize(("run", "source"), [(RUN, LOOP), (EACH, ROW)])
def test_the_program_of_a_dry_run_is_saved_and_needs_no_model(cli, model, writes, run, source):
    writes(source)
    assert (cli(*run, "--dry-run", "--save-plan", "plan.json").status, notes()) == (0, [])
    ran = cli(*run, "--plan", "plan.json", "--model", "local:missing.gguf")
    assert (ran.status, sorted(notes()), len(model.requests)) == (0, ALL, 1)


def test_a_dry_run_that_would_not_answer_is_not_saved(cli, writes):
    writes("pay('a', 1)")
    assert "does not call answer" in cli(*RUN, "--dry-run", "--save-plan", "plan.json").err


def test_a_dry_run_and_a_scheduled_one_say_that_the_rule_wants_a_person(cli, writes):
    writes(*["pay('a', 4)\nanswer('')"] * 2)
    for flags in (["--dry-run"], []):
        assert "decision, as --rule asks for one" in cli(*RUN, *RULE, *flags).err


def test_a_dry_run_leaves_a_paused_thread_as_it_was(person, cli, writes):
    writes(LOOP, "pay('z', 9)\nanswer('')")
    person(*RUN, "--thread", "t")
    assert "no task" in cli("run", *TOOLS, "--thread", "t", "--dry-run").err
    assert '"z"' in cli(*RUN, "--thread", "t", "--dry-run").out
    assert notes() == []
    assert (cli(*RUN, "--thread", "t", stdin="y\n").out, notes()) == ("Paid.\n", ALL)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--dry-run", "--pattern", "rewoo"), "rewoo takes no --dry-run"),
        ((*RULE, "--pattern", "react"), "react takes no --rule"),
        (("--rule", "creditors:debts"), "does not name a function"),
        (("--rule", "cap"), "does not name a function"),
    ],
)
def test_flags_that_cannot_hold_are_refused_before_any_call(cli, model, flags, cause):
    assert (cause in cli(*RUN, *flags).err, model.requests) == (True, [])


@pytest.mark.parametrize(
    ("typed", "made"), [(["y"], ALL), (["l 1", "y"], ALL[1:]), (["n"], []), ([], [])]
)
def test_one_review_covers_all_the_rows(person, writes, model, typed, made):
    writes(ROW)
    ran = person(*EACH, types=typed)
    assert '  Row  Input  who  amount\n  1    1      "a"  1\n  2    2      "b"  2\n' in ran.text
    assert (ran.status, ran.text.count("Review 3"), sorted(notes())) == (not typed, 1, made)
    assert re.findall("who=(.): ", ran.text) == [*"abc"] * bool(typed)


def test_a_row_whose_data_changed_is_reviewed_again_and_lines_keep_their_order(person, writes):
    Path("people.csv").write_text("who\nmoving\na\nb\n")
    writes(ROW)
    ran = person(*EACH, "--save-plan", "plan.json", types=["y", "y"])
    assert "Row 1 of the inputs: The data changed" in ran.text
    assert re.findall(r"who=(\w+): Paid", ran.text) == ["moving", "a", "b"]
    assert (sorted(notes()), Path("plan.json").exists()) == (["a=1", "b=2", "moving=9"], True)


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
@pytest.mark.parametrize(
    "sources", [["pay('a', 1)\nanswer('')"], [ROW.partition("\n")[0]], ["print(1)", ROW]]
)
def test_a_program_that_fits_only_the_first_row_writes_nothing(person, writes, sources, flags):
    writes(*sources)
    ran = person(*EACH, *flags, types=["y"])
    assert (ran.status, ran.asked, notes()) == (1, 0, [])
    assert "No row was run to its end" in ran.text


def test_a_rule_sees_all_the_rows_at_once(cli, writes):
    writes(ROW, ROW)
    ran = cli(*EACH, *RULE)
    assert (ran.status, "6 is over the limit" in ran.err, notes()) == (1, True, [])
    Path("people.csv").write_text("who\na\nb\n")
    assert (cli(*EACH, *RULE).status, notes()) == (0, ALL[:2])


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_rule_for_all_the_rows_gets_decimals_as_the_tool_does(cli, writes, flags):
    exact = BANK.replace("amount: int", "amount: Decimal")
    Path("creditors.py").write_text(f"from decimal import Decimal\n{exact}")
    writes("pay(inputs['who'], '2.10')\nanswer('Paid.')")
    ran = cli(*EACH, *RULE, *flags)
    assert (ran.status, "6.30 is over the limit" in ran.err, notes()) == (1, True, [])


def test_a_dry_run_lists_every_rows_changes(cli, writes, model):
    writes(ROW)
    ran = cli(*EACH, "--dry-run")
    assert '  2    2      "b"  2\n  3    3      "c"  3\n' in ran.out
    assert (ran.status, notes(), len(model.requests)) == (0, [], 1)
