"""Changes as plain table data."""

from agentgraphs.display.change_tables import change_tables
from tests.program.shop import APPROVE, REJECT
from tests.program.test_review import CHAIN, Bank, review


def as_lists(changes):
    return {
        table.tool: [
            [*table.arguments, *table.notes],
            *([row.number, *table.cells(row)] for row in table.rows),
        ]
        for table in change_tables(changes)
    }


def test_planned_changes_are_grouped_by_tool_and_name_the_rows_that_they_need():
    tables = as_lists(review(Bank(False).start(CHAIN))["changes"])
    assert tables["pay"] == [["who", "amount"], [1, "a", "1"], [3, "b", "2"]]
    assert tables["mail"][2] == [
        4,
        "Receipt <the result of row 3['id']>",
        "<the result of row 3['id']>",
    ]


def test_made_changes_say_who_approved_them_or_left_them_out():
    bank = Bank(False)
    first = review(bank.start(CHAIN))["changes"][0]
    output = bank.resume(APPROVE | {"skip": [first["id"]], "by": "sue"})
    assert as_lists(output["changes"])["pay"] == [
        ["who", "amount", "Outcome", "Decision"],
        [1, "a", "1", "not made", "left out by sue"],
        [3, "b", "2", "made", "approved by sue"],
    ]


def test_a_rejection_shows_its_message():
    bank = Bank(False)
    bank.start(CHAIN)
    output = bank.resume(REJECT | {"by": "sue", "message": "Not today."})
    assert as_lists(output["changes"])["pay"][1][-1] == "rejected by sue: Not today."


def test_a_column_is_there_if_any_row_needs_it_and_text_cannot_drive_a_terminal():
    common = {"id": "1", "tool": "tag", "decision": None}
    changes = [
        common | {"args": {"a": ""}, "status": "ok", "undo_error": "It has no undo."},
        common | {"args": {"b\x1b": [1, "\u202e"]}, "status": "failed", "error": "No\x1b[2J"},
    ]
    assert as_lists(changes)["tag"] == [
        ["a", "b\\x1b", "Outcome", "Error", "Undo error"],
        [1, '""', "", "made", "", "It has no undo."],
        [2, "", '[1, "\\u202e"]', "failed", "No\\x1b[2J", ""],
    ]
