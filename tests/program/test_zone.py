"""A program converts times by the zone of the machine that began its turn."""

import time
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
import tzlocal
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import create_program, replay
from agentgraphs.testing import ScriptedModel

HOURS = """from datetime import UTC, datetime
hours = [datetime(2026, month, 1, 9).astimezone(UTC).hour for month in (7, 1)]
"""


@pytest.fixture
def move_to():
    def reload():
        time.tzset()
        tzlocal.reload_localzone()

    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), reload())
    reload()


def test_a_resume_and_a_replay_in_another_zone_agree(move_to):
    source = HOURS + "ask_user(str(hours))\nanswer(str(hours))"
    graph = create_program(ScriptedModel([]), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    move_to("America/Los_Angeles")
    graph.invoke({"task": "Convert.", "saved_plan": source}, thread)

    move_to("Asia/Tokyo")
    output = graph.invoke(Command(resume="Yes."), thread)

    assert output["answer"] == replay(output).answer == "[16, 17]"


@pytest.mark.parametrize(
    ("today", "hours"),
    [
        (date(2026, 7, 1), "[16, 17]"),
        ("2026-01-01T09:00", "[16, 17]"),
        (datetime(2026, 1, 1, tzinfo=ZoneInfo("Europe/London")), "[8, 9]"),
        ("2026-01-01T09:00+02:00", "[7, 7]"),
    ],
)
def test_today_keeps_its_own_zone_or_takes_the_local_one(move_to, today, hours):
    move_to("America/Los_Angeles")
    graph = create_program(ScriptedModel([]), today=today)

    output = graph.invoke({"task": "Convert.", "saved_plan": HOURS + "answer(str(hours))"})

    assert output["answer"] == hours
