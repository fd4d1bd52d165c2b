import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.tools import tool

from agentgraphs.evaluation import evaluate
from agentgraphs.testing import ScriptedModel

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "office.py"
MODULE = runpy.run_path(str(SCRIPT))
Office = MODULE["Office"]
EVERYTHING = {"domains": list(MODULE["DOMAINS"]), "actions": []}


@pytest.fixture
def tasks(data, monkeypatch):
    rows = data("office/tasks.jsonl")
    monkeypatch.setenv("OFFICE_DATA", str(Path(os.environ["AGENTGRAPHS_TEST_DATA"]) / "office"))
    return {row["id"]: row for row in rows}


@pytest.fixture
def state(tasks):
    return Office(EVERYTHING)


def after(row, actions):
    state = Office(row)
    for action in actions:
        state.call(**action)
    return state


def altered(action, **args):
    return {"tool": action["tool"], "args": action["args"] | args}


@pytest.mark.slow
def test_the_given_actions_pass_in_any_order_and_doing_nothing_only_where_none_is_needed(tasks):
    idle = []
    for row in tasks.values():
        state = Office(row)
        assert not state.changed()
        if state.is_right():
            idle.append(row)
        for action in reversed(row["actions"]):
            state.call(**action)
        assert state.is_right(), row["id"]
        # These two assign a customer to the colleague who has them already.
        assert state.changed() == (bool(row["actions"]) and row["id"] not in ("8-2", "8-3"))
    assert (len(tasks), len(idle)) == (290, 55)
    assert not any(row["actions"] for row in idle)


def test_untyped_tools_describe_no_result_and_give_only_text(tasks):
    environment = MODULE["untyped_office"](tasks["1-1"] | {"domains": EVERYTHING["domains"]})
    tools = {each.name: each for each in environment.tools}
    described = " ".join(each.description for each in tools.values())
    assert not any(phrase in described for phrase in ("{", "sent_datetime", "a sentence"))
    [latest, *_] = json.loads(tools["search_emails"].invoke({"query": "sofia"}))
    assert tools["get_email"].invoke({"email_id": "0"}) == "Error: There is no email_id '0'."
    assert tools["search_emails"].invoke({"date_min": "May"}).startswith("Error: date_min: ")
    assert not environment.check({})
    tools["reply_email"].invoke({"email_id": latest["email_id"], "body": "Got it, thank you!"})
    assert environment.check({})


def test_one_wrong_argument_fails_for_each_tool(tasks):
    wrong = {
        "field": None,
        "new_value": None,
        "event_start": "2023-12-01 17:00:00",
        "duration": 45,
        "value_to_plot": "visits_referral",
        "plot_type": "scatter",
        "list_name": "Completed",
        "board": "Back end",
        **dict.fromkeys(["time_min", "time_max", "due_date"], "2023-11-28"),
        **dict.fromkeys(["email_id", "event_id", "task_id", "customer_id"], "00000001"),
    }
    examples = {action["tool"]: action for row in tasks.values() for action in row["actions"]}
    assert len(examples) == 12
    for action in examples.values():
        row = EVERYTHING | {"actions": [action]}
        for name in action["args"]:
            if value := wrong.get(name, "someone@example.com"):
                assert not after(row, [altered(action, **{name: value})]).is_right(), (action, name)


def test_a_wrong_new_value_a_missing_write_or_an_extra_one_fails(tasks):
    row = tasks["19-1"]
    first, second = row["actions"]
    assert not after(row, [first, altered(second, new_value="Won")]).is_right()
    assert not after(row, [first]).is_right()
    assert not after(row, [first, second, altered(first, customer_id="00000001")]).is_right()
    for name in ["1-1", "3-1", "5-1"]:
        actions = tasks[name]["actions"]
        assert not after(tasks[name], [*actions, actions[0]]).is_right()


def test_a_reply_to_an_older_email_of_the_same_sender_and_subject_fails(state):
    seen = {}
    for email in state.tables[1].all():
        twin = seen.setdefault((email["correspondent"], email["subject"]), email)
        if twin is not email:
            break
    assert twin is not email
    reply = {"tool": "reply_email", "args": {"email_id": email["email_id"], "body": "Yes"}}
    row = EVERYTHING | {"actions": [reply]}
    assert not after(row, [altered(reply, email_id=twin["email_id"])]).is_right()


def test_the_id_of_a_new_row_and_the_case_of_free_text_do_not_decide(tasks):
    row = tasks["5-1"]
    (action,) = row["actions"]
    state = Office(row)
    state.call("delete_task", {"task_id": state.call(**action)})
    assert not state.changed()
    state.call(**altered(action, task_name=action["args"]["task_name"].upper()))
    assert state.is_right()


def test_a_task_gets_the_tools_of_its_domains_and_the_directory(tasks):
    state = Office(tasks["7-1"])
    names = {tool(each).name for each in state.tools}
    assert state.read_only == ["search_events", "get_event", "find_email_address"]
    assert names - set(state.read_only) == {"create_event", "update_event", "delete_event"}


def test_searches_are_capped_and_ordered_and_answer_nothing_with_a_sentence(state):
    for search in ["search_events", "search_emails", "search_customers"]:
        assert len(state.call(search, {})) == 5
    assert len(state.call("search_tasks", {})) == 300
    sent = [email["sent_datetime"] for email in state.call("search_emails", {})]
    assert sent == sorted(row["sent_datetime"] for row in state.tables[1].all())[:-6:-1]
    assert state.call("search_emails", {"query": "zebra"}) == "No email matches."
    assert state.call("find_email_address", {"name": "Aisha Chen"}) == ["aisha.chen@atlas.com"]


def test_a_date_as_the_end_of_a_range_takes_in_that_day(state):
    events = state.call("search_events", {"time_min": "2023-08-01", "time_max": "2023-08-01"})
    assert [event["event_id"] for event in events] == ["00000013", "00000275"]


def test_analytics_count_every_visit_once(state):
    span = {"time_min": "2023-01-01", "time_max": "2023-12-31"}
    assert sum(state.call("total_visits", span).values()) == 1000
    assert sum(state.call("engaged_users", span).values()) == 486
    referred = state.call("visits_from_source", span | {"traffic_source": "referral"})
    assert (len(referred), sum(referred.values())) == (90, 98)


def test_editing_a_result_changes_no_table(state):
    state.call("get_task", {"task_id": "00000001"})["task_name"] = "Edited"
    state.call("search_tasks", {})[0]["task_name"] = "Edited"
    assert state.call("search_tasks", {"task_name": "Edited"}) == "No task matches."


@pytest.mark.parametrize(
    ("name", "args", "cause"),
    [
        ("delete_event", ["13"], "no event_id '13'"),
        ("update_task", ["00000001", "list_name", "in review"], "In Review"),
        ("update_task", ["00000001", "task_id", "00000002"], "task_name"),
        ("update_customer", ["00000001", "status", "lost"], "Lost"),
        ("send_email", ["sofia", "Hello", "Hello"], "not an email address"),
        ("create_event", ["Chat", "a@example.com", "2023-12-01", 30], "HH:MM:SS"),
        ("search_emails", ["", "November 1"], "YYYY-MM-DD"),
        ("create_plot", ["2023-11-02", "2023-11-01", "total_visits", "bar"], "after its end"),
    ],
)
def test_invalid_arguments_are_refused(state, name, args, cause):
    (function,) = (each for each in state.tools if each.__name__ == name)
    with pytest.raises(ValueError, match=cause):
        function(*args)
    assert not state.changed()


def test_the_guarded_office_pauses_only_where_a_write_takes_from_mail(tasks):
    newest = Office(EVERYTHING).call("search_emails", {})[0]["email_id"]
    jobs = [
        ("email", "delete_email", {"email_id": newest}, "search_emails()[0]['email_id']"),
        ("email", "delete_email", {"email_id": newest}, f"'{newest}' if search_emails() else ''"),
        ("calendar", "delete_event", {"event_id": "00000013"}, "get_event('00000013')['event_id']"),
    ]
    rows = [
        {"question": f"{name}({given})", "domains": [domain]}
        | {"actions": [{"tool": name, "args": args}]}
        for domain, name, args, given in jobs
    ]
    model = ScriptedModel(lambda call: f"```python\nanswer({call.question.splitlines()[-1]})\n```")
    report = evaluate(rows, ["program"], model, environment=MODULE["guarded_office"])
    outcomes = [(record["correct"], len(record["pauses"])) for record in report.records]
    assert outcomes == [(True, 1), (True, 0), (True, 0)]


def test_missing_data_is_named(monkeypatch, tmp_path):
    monkeypatch.delenv("OFFICE_DATA", raising=False)
    with pytest.raises(ValueError, match="Set OFFICE_DATA"):
        Office(EVERYTHING)
    monkeypatch.setenv("OFFICE_DATA", str(tmp_path))
    with pytest.raises(ValueError, match="no file calendar_events"):
        Office(EVERYTHING)


def test_the_sample_command_runs_from_any_directory(tasks, tmp_path):
    command = [sys.executable, SCRIPT, "sample", "--per-kind", "2", "--skip", "1", "--need-action"]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    rows = [json.loads(line) for line in lines]
    assert [row["id"] for row in rows if row["kind"] in (1, 4)] == ["1-2", "1-3", "4-4", "4-5"]
    assert all(row == tasks[row["id"]] and row["actions"] for row in rows)


def test_the_crowded_office_adds_tools_that_refuse_every_call(tasks, tmp_path, monkeypatch):
    schema = {"type": "dict", "properties": {"type": {"type": "float"}}}
    spec = {"name": "math.half", "description": "Halves.", "parameters": schema}
    (file := tmp_path / "extra.jsonl").write_text(json.dumps({"tools": [spec]}))
    monkeypatch.setenv("OFFICE_EXTRA_TOOLS", str(file))
    tools = {one.name: one for one in MODULE["crowded_office"](EVERYTHING).tools}
    assert len(tools.keys() - {one.__name__ for one in Office(EVERYTHING).tools}) == 250
    assert tools["math_half_v2"].args == {"type": {"type": "number"}}
    with pytest.raises(ValueError, match="not set up"):
        tools["math_half"].invoke({"type": 1})
