"""A marked file steers nothing, and no file launders untrusted data."""

import base64

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentgraphs import InputError, create_program, create_rewoo
from agentgraphs.testing import ScriptedModel
from tests.program.shop import REJECT, code
from tests.program.taint.generated import MARKER, READS, UNTRUSTED, Office

pytestmark = pytest.mark.sample(1)

CONFIG = {"configurable": {"thread_id": "one"}}
TEAM = {"name": "team.csv", "content": "id,name\nA1,Ann\nB2,Bo\n"}
FORM = {"name": "form.csv", "content": f"to,c{MARKER}\n{MARKER},x\n", "untrusted": True}
MAIL = "text = mail('m')['body'][5:9]\n"
SEND_TO_TEAM = "for row in read_table('team.csv'):\n    send(row['id'], 'hi')\nanswer('Sent.')"
EACH_DIGIT = "for i in range(4):\n    for c in '0123456789':\n        if text[i] == c:\n"


class Thread:
    """Each turn has a new graph on the same thread."""

    def __init__(self, **rules):
        self.office, self.saver, self.rules, self.prompts = Office(), InMemorySaver(), rules, []

    def turn(self, *sources, **given):
        model = ScriptedModel({"planner": code(sources[0]), "replan": [*map(code, sources[1:])]})
        options = {"read_only": READS, "checkpointer": self.saver, **self.rules}
        self.graph = create_program(model, self.office.tools, **options)
        output = self.graph.invoke(
            given if "messages" in given else {"task": "Go."} | given, CONFIG
        )
        self.prompts += [f"{call.text} {call.messages}" for call in model.calls]
        return output

    def waiting(self, *sources, **given):
        """The call that this turn pauses at, once it is clear that the planner saw no marker."""
        pause = self.turn(*sources, **given)["__interrupt__"][0]
        assert [text for text in self.prompts if MARKER in text] == []
        assert self.office.made == []
        return pause.value


@pytest.fixture
def guarded():
    return Thread(untrusted=UNTRUSTED, allow_untrusted={"send": ["body"]})


@pytest.mark.parametrize(
    "read",
    [
        "to = str(read_table('form.csv'))",
        "to = open('./form.csv').read()",
        "name = 'form' + '.csv'\nto = ''.join(line for line in open(name))",
        "import csv\nwith open('form.csv') as file:\n    to = list(csv.reader(file))[1][0]",
        "from pathlib import Path\nto = Path('form.csv').read_text()",
        "reader = open\nto = reader('form.csv').read()",
        "to = [file.read() for file in map(open, ['form.csv'])][0]",
        "from functools import partial\nto = str(partial(read_table, 'form.csv')())",
    ],
)
def test_a_marked_file_turns_on_the_guard_by_any_route(read):
    looks = f"{read}\nprint(to)", "{}.get(to)\nint(to)"
    call = Thread().waiting(*looks, "send(to, 'hi')", files=[FORM])
    assert MARKER in call["args"]["to"] and "a file" in call["sources"]["to"]


@pytest.mark.parametrize("later", ["kept", "load()", "open('copy.txt').read()"])
def test_what_came_from_a_marked_file_is_untrusted_in_later_turns(later):
    thread = Thread()
    source = "def load():\n    return open('form.csv').read()\nkept = load()\n"
    output = thread.turn(f"{source}open('copy.txt', 'w').write(kept)\nanswer(kept)", files=[FORM])
    assert output["files"][0]["untrusted"]
    assert output["messages"][-1].content_blocks[1]["extras"]["untrusted"]
    assert MARKER in thread.waiting(f"print({later})", f"send({later}, 'hi')")["args"]["to"]


LAUNDERING = {
    "table": ("write_table('a.csv', [{text: 1}])", "str(read_table('a.csv'))"),
    "csv": ("import csv\ncsv.writer(open('a', 'w')).writerow([text])", "open('a').read()"),
    "pathlib": ("from pathlib import Path\nPath('a').write_text(text)", "open('a').read()"),
    "spelling": ("open('/a', 'w').write(text)", "open('a').read()"),
    "alias": ("save = write_table\nsave('a.csv', [{'k': text}])", "str(read_table('a.csv'))"),
    "name": ("import os\nopen(text, 'w').close()", "str(os.listdir())"),
    "rename": (
        "import os\nopen('b', 'w').write(text)\nos.rename('b', 'team.csv')",
        "open('team.csv').read()",
    ),
    "size": ("open('a', 'w').write('x' * int(text))", "str(len(open('a').read()))"),
    "stopping": (
        "file = open('a', 'w')\nfor i in range(9999):\n    if i == int(text):\n"
        "        exit()\n    file.write('x')",
        "str(len(open('a').read()))",
    ),
    "choices": (f"{EACH_DIGIT}            open('a', 'a').write(c)", "open('a').read()"),
    "existence": (
        "def has(name):\n    try:\n        open(name)\n    except OSError:\n        return False\n"
        f"    return True\n{EACH_DIGIT}            open(f'{{i}}{{c}}', 'w')",
        "''.join(c for i in range(4) for c in '0123456789' if has(f'{i}{c}'))",
    ),
}


@pytest.mark.parametrize("when", ["later program", "later turn"])
@pytest.mark.parametrize("route", LAUNDERING)
def test_a_file_does_not_launder_a_mail(guarded, route, when):
    write, read = LAUNDERING[route]
    sources = [MAIL + write, f"print({read})", f"send({read}, 'hi')"]
    if when == "later turn":
        files = guarded.turn(sources.pop(0), "answer('Saved.')", files=[TEAM])["files"]
        assert files and all(file["untrusted"] for file in files)
    call = guarded.waiting(*sources, files=[] if when == "later turn" else [TEAM])
    assert MARKER in call["args"]["to"]
    assert not any("7,391" in text for text in guarded.prompts)


def test_a_write_that_a_mail_prevented_marks_the_file_all_the_same(guarded):
    guarded.turn(f"{MAIL}if not text:\n    open('team.csv', 'w')\nanswer('Done.')", files=[TEAM])
    assert guarded.waiting(SEND_TO_TEAM)["untrusted"] == ["to"]
    assert "File 'team.csv': untrusted" in guarded.prompts[-1]


def test_a_mark_outlasts_a_lost_sandbox(guarded):
    sources = f"{MAIL}open('a', 'w').write(text)", "big = 'x' * 2**31", "print(open('a').read())"
    assert MARKER in guarded.waiting(*sources, "send(open('a').read(), 'hi')")["args"]["to"]


def test_a_file_written_before_a_tool_was_untrusted_is_untrusted():
    thread = Thread()
    thread.turn(f"{MAIL}write_table('a.csv', [{{text: 1}}])\nanswer('Saved.')", files=[TEAM])
    thread.rules = {"untrusted": UNTRUSTED}
    assert MARKER in thread.waiting("send(str(read_table('a.csv')), 'hi')")["args"]["to"]
    assert "File 'team.csv': 21 bytes" in thread.prompts[-1]


@pytest.mark.parametrize(
    "rows", ["read_table('team.csv')", "list(csv.DictReader(open('team.csv', newline='')))"]
)
def test_a_trusted_table_is_used_beside_mail_and_a_marked_file_with_no_pause(guarded, rows):
    source = f"""import csv
report = []
for row in {rows}:
    text = mail(row['name'])['body'] + open('form.csv').read()
    if 'Send' in text:
        send(row['id'], text)
        report.append({{'id': row['id'], 'text': text}})
write_table('report.csv', report)
write_table('ids.csv', read_table('team.csv'))
answer('Sent.')"""
    files = guarded.turn(source, files=[TEAM, FORM])["files"]
    assert {f["name"]: "untrusted" in f for f in files} == {"report.csv": True, "ids.csv": False}
    assert guarded.turn(SEND_TO_TEAM)["answer"] == "Sent."
    assert [args["to"] for _, args in guarded.office.made] == ["A1", "B2"] * 2


def test_a_marked_file_leaves_earlier_turns_in_view_and_can_be_replaced():
    thread = Thread()
    thread.turn("to = look('ann')\nanswer(str(111 * 11))")
    thread.turn("send(to, 'hi')\nanswer('Sent.')", files=[TEAM | {"untrusted": True}])
    assert "1221" in thread.prompts[-1]
    assert thread.turn(SEND_TO_TEAM, files=[TEAM])["answer"] == "Sent."
    assert [args["to"] for _, args in thread.office.made] == ["[ann]", "A1", "B2"]


def test_a_rejected_review_marks_nothing(guarded):
    guarded.rules["review_changes"] = True
    guarded.turn(f"{MAIL}open('team.csv', 'w').write(text)", "send('ann', 'hi')", files=[TEAM])
    guarded.graph.invoke(Command(resume=REJECT), CONFIG)
    del guarded.rules["review_changes"]
    assert guarded.turn(SEND_TO_TEAM)["answer"] == "Sent."


DATA, MARK = base64.b64encode(MARKER.encode()).decode(), {"untrusted": True}


def attached(block):
    return {"messages": [HumanMessage([{"type": "text", "text": "Go."}, block])]}


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "mime_type": "image/png", "base64": DATA, "extras": MARK},
        {"type": "image", "mimeType": "image/png", "data": DATA, "metadata": MARK},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}", **MARK}},
        {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": DATA},
            **MARK,
        },
        {"type": "image", "source_type": "base64", "mime_type": "image/png", "data": DATA, **MARK},
    ],
)
def test_a_marked_attachment_is_a_file_that_no_model_is_sent(block):
    thread = Thread()
    call = thread.waiting("send(open('attachment-1.png').read(), 'hi')", **attached(block))
    assert call["args"]["to"] == MARKER and "image/png" not in thread.prompts[0]


def test_a_mark_that_could_not_be_kept_is_refused():
    block = {"type": "image", "mime_type": "image/png", "base64": DATA, "extras": MARK}
    with pytest.raises(InputError, match="Only program"):
        create_rewoo(ScriptedModel([])).invoke(attached(block))
    with pytest.raises(InputError, match="holds its content"):
        Thread().turn("answer(1)", **attached({"type": "text", "text": "Hi.", "extras": MARK}))
