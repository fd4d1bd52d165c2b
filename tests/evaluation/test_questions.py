import datetime
import json

import openpyxl
import pytest

from agentgraphs import InputError
from agentgraphs.evaluation import Question, read_questions

WANTED = [Question("Bond?", "007"), Question("Zürich, in km?", "1,5")]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, text, encoding="utf-8", **columns):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_questions(tmp_path / name, **columns)

    return write_and_read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", 'question,answer\nBond?,007\n"Zürich, in km?","1,5"\n'),
        ("q.csv", 'question,answer\nBond?,007,\n"Zürich, in km?", "1,5",\n'),
        ("Q.CSV", "Quiz, 2026\r\n\r\n Task ;ANSWER\r\nBond?;007\r\n;\r\nZürich, in km?;1,5"),
        ("q.csv", "sep=;\ninput;answer\nBond?;007\ninput;answer\nZürich, in km?;1,5\n"),
        ("q.tsv", "note\tanswer\tquestion\n\t007\tBond?\nx\t1,5\tZürich, in km?\n"),
        (
            "q.jsonl",
            '{"Question": "Bond?", "answer": "007"}\n\n{"task": "Zürich, in km?", "answer": "1,5"}',
        ),
        (
            "q.json",
            '{"name": "quiz", "data": [{"question": "Bond?", "answer": "007"},\n'
            '{"question": "Zürich, in km?", "answer": "1,5"}]}',
        ),
    ],
)
def test_files_are_read_as_people_save_them(read, name, text, encoding):
    assert read(name, text, encoding) == WANTED


def test_json_numbers_stay_as_typed_and_lists_give_aliases(read):
    text = '[{"id": 7, "question": "A?", "answer": [2.50, "5/2"], "answer_aliases": ["two.5"]}]'
    assert read("q.json", text) == [Question("A?", "2.50", ("5/2", "two.5"), id="7")]


def test_columns_can_be_named_and_a_cell_can_list_aliases(read):
    text = "Frage;Richtige Antwort;Aliases\nWer?;Jane Austen;Austen | J. Austen\n"
    [found] = read("q.csv", text, question_column="frage", answer_column="Richtige Antwort")
    assert found == Question("Wer?", "Jane Austen", ("Austen", "J. Austen"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", 'question,answer\n"Two\nlines?",a\nHow far?,1,5\n', "line 4 has 3 cells"),
        ("q.csv", "question,answer,note\nA?,a,\nHow far?,1,5,\n", "line 3 has 4 cells"),
        ("q.csv", 'question,answer\n"Open?,a\nB?,b\n', "line 2 cannot be read"),
        ("q.csv", "question,answer\nA?,a\nB?,\n", "line 3 has no answer"),
        ("q.csv", "question,answer\n,a\n", "line 2 has no question"),
        ("q.csv", "question,answer\nA?,a\nA?,b\n", "line 3 repeats the question of .*line 2"),
        ("q.csv", "task,input,answer\nmath,A?,a\n", "both 'task' and 'input'"),
        ("q.csv", "question,Answer,answer\nA?,a,b\n", "two columns named 'answer'"),
        ("q.csv", "frage,antwort\nA?,a\n", "no header .*'frage,antwort'"),
        ("q.csv", "question,answer\n", "holds no questions"),
        ("q.jsonl", '{"question": "A?", "answer": "a"}\n{"question": }', "line 2 is not valid"),
        ("q.jsonl", '\n{"q": "A?", "answer": "a"}', "line 2 has no 'question', only: q"),
        ("q.json", '[{"question": "A?", "answer": {"text": "a"}}]', "item 1 .* text is needed"),
        ("q.json", "[" * 100_000, "nested too deeply"),
        ("q.xlsx", "not a workbook", "not a readable Excel file"),
        ("q.docx", "", "not a kind of file"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unclear_file_is_refused_with_its_line(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_a_repeated_question_is_asked_once():
    with pytest.warns(UserWarning, match="Question 2 repeats"):
        assert read_questions([("A?", 0), {"task": "A?", "answer": "0"}]) == [Question("A?", "0")]


def test_a_workbook_gives_its_cells_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes, and no questions"])
    sheet = book.create_sheet("Quiz")
    for row in (["Quiz"], [], ["Question", "Answer"]):
        sheet.append(row)
    cells = [(7, "000"), (0.15, "0%"), (0.1 + 0.2, "General"), ("1,5", "@"), (3.0, "General")]
    for number, (value, style) in enumerate([*cells, (datetime.date(2024, 3, 1), "d/m/yy")]):
        sheet.append([f"Q{number}", value])
        sheet.cell(sheet.max_row, 2).number_format = style
    book.save(path := tmp_path / "q.xlsx")
    answers = [question.answer for question in read_questions(path)]
    assert answers == ["007", "15%", "0.3", "1,5", "3", "2024-03-01"]

    sheet.append(["Broken?", "#DIV/0!"])
    book.save(path)
    with pytest.raises(InputError, match="sheet 'Quiz', row 10 has '#DIV/0!'"):
        read_questions(path)

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="several sheets"):
        read_questions(path)


@pytest.mark.parametrize("name", ["hotpotqa", "musique", "gsm8k", "bbh", "strategyqa"])
def test_public_data_sets_are_read_whole(data, name):
    rows = data(f"{name}.jsonl")
    assert [(q.id, q.answer) for q in read_questions(rows)] == [
        (row["id"], row["answer"].strip()) for row in rows
    ]


OSLO = {"text": "Oslo", "answer_start": 3}
ASKED = {"question": "Capital?"}


def squad(*questions):
    return {"version": "1.1", "data": [{"paragraphs": [{"qas": [one]} for one in questions]}]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.json", squad(ASKED | {"answers": [OSLO]})),
        ("q.json", squad(ASKED | {"answers": [OSLO]})["data"]),
        ("q.jsonl", ASKED | {"answers": {"text": ["Oslo"], "answer_start": [3]}}),
        ("q.jsonl", {"inputs": ASKED | {"lang": "en"}, "outputs": {"answer": "Oslo"}}),
        ("q.json", {"examples": [{"inputs": {"text": "Capital?"}, "outputs": {"label": "Oslo"}}]}),
        ("q.json", [{"vars": ASKED, "assert": [{"type": "icontains", "value": "Oslo"}]}]),
        ("q.csv", 'inputs,outputs\n"{""question"": ""Capital?""}","{""answer"": ""Oslo""}"'),
        ("q.csv", "input_question,output_answer\nCapital?,Oslo"),
        ("q.csv", "question,__expected\nCapital?,icontains:Oslo"),
        ("q.csv", "question,__expected1,__expected2\nCapital?,equals: Oslo,"),
        ("q.csv", "question,__expected\nCapital?,Oslo"),
        ("q.csv", "question,answer,outputs\nCapital?,Oslo,Bergen"),
    ],
)
def test_reads_the_layouts_of_other_tools(read, name, content):
    text = content if isinstance(content, str) else json.dumps(content)
    assert read(name, text) == [Question("Capital?", "Oslo")]


def test_every_paragraph_and_every_right_answer_is_kept(read):
    nested = squad(ASKED | {"answers": [OSLO, OSLO | {"text": "Kristiania"}]}, {"question": "B?"})
    with pytest.raises(InputError, match="item 2 has no 'answer'"):
        read("q.json", json.dumps(nested))
    nested["data"][0]["paragraphs"][1]["qas"][0]["answers"] = [OSLO]
    wanted = [Question("Capital?", "Oslo", ("Kristiania",)), Question("B?", "Oslo")]
    assert read("q.json", json.dumps(nested)) == wanted
    text = 'question,__expected\nCapital?,"contains-any:Oslo, Kristiania"'
    assert read("q.csv", text, answer_column="__expected") == wanted[:1]


def test_only_promptfoos_column_holds_assertions(read):
    assert read("q.csv", "question,expected\nLabel?,contains: nuts")[0].answer == "contains: nuts"


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("llm-rubric:Is polite,", "'llm-rubric'"),
        ("not-contains:Bergen,", "'not-contains'"),
        ("similar(0.8):Oslo,", "'similar'"),
        ("is-json,", "'is-json'"),
        ("file://check.py,", "'file'"),
        ("equals:{{city}},", "would fill in"),
        ("contains:Oslo,contains:Norway", "2 assertions"),
    ],
)
def test_an_assertion_that_is_no_answer_is_refused(read, cells, cause):
    with pytest.raises(InputError, match=f"line 2 has .*{cause}"):
        read("q.csv", f"question,__expected1,__expected2\nCapital?,{cells}")


def test_a_key_with_two_values_is_refused(read):
    with pytest.raises(InputError, match="line 1: 'answer' has two values"):
        read("q.jsonl", '{"question": "Capital?", "answer": "Oslo", "answer": "Bergen"}')
