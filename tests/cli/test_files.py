"""Files in and out of `agentgraphs run`."""

import json
from pathlib import Path

import pytest

from agentgraphs.display.files import safe_file_name

COPY = 'open("copy.csv", "w").write(open("in.csv").read())\nanswer("Done")'
RUN = ("run", "Copy it", "--file", "in.csv")
TABLE = "id\n007\n"


@pytest.fixture(autouse=True)
def writes(model):
    """Have the model write this program at every call."""

    def script(source):
        model.reply = lambda _: f"```python\n{source}\n```"

    Path("in.csv").write_text(TABLE)
    script(COPY)
    return script


def test_a_file_reaches_a_program_and_what_it_wrote_is_saved(cli):
    ran = cli(*RUN)
    assert (ran.status, Path("copy.csv").read_text()) == (0, TABLE)
    assert "Saved copy.csv (7 bytes)\n" in ran.out


def test_quiet_output_is_the_answer_and_the_path_is_still_told(cli):
    ran = cli(*RUN, "-q", "--save-files", "new/folder")
    assert (ran.out, ran.err) == ("Done\n", "Saved new/folder/copy.csv (7 bytes)\n")


def test_no_file_is_replaced_and_no_link_is_followed(cli):
    Path("copy.csv").write_text("mine")
    Path("copy-2.csv").symlink_to("copy.csv")
    Path("copy-3.csv").symlink_to("missing.csv")
    Path("copy-4.csv").mkdir()
    assert "Saved copy-5.csv (7 bytes), which the program named 'copy.csv'" in cli(*RUN).out
    assert Path("copy.csv").read_text() == "mine"
    assert not Path("missing.csv").exists()


def test_a_folder_in_a_name_does_not_lead_through_a_link(cli, writes):
    Path("elsewhere").mkdir()
    Path("out").mkdir()
    Path("out/link").symlink_to("../elsewhere")
    writes(
        'from pathlib import Path\nPath("link").mkdir()\nPath("link/a.csv").write_text("a")\n'
        'Path(".env").write_text("A=1")\nanswer("Done")'
    )
    assert cli(*RUN, "--save-files", "out").status == 0
    assert {path.name for path in Path("out").iterdir()} == {"link", "link_a.csv", "out-.env.txt"}
    assert not list(Path("elsewhere").iterdir())


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("Umsätze (März).XLSX", "Umsätze (März).XLSX"),
        ("summary.md", "summary.md"),
        ("mary.md", "out-mary.md"),
        ("package.json", "out-package.json"),
        ("test_a.txt", "out-test_a.txt"),
        ("conftest.py", "out-conftest.py.txt"),
        ("Makefile", "out-Makefile.txt"),
        (".hidden.csv", "out-.hidden.csv"),
        ("-rf.csv", "out--rf.csv"),
        ("NUL.csv", "out-NUL.csv"),
        ("../../a.csv", "out-.._.._a.csv"),
        ("C:\\a.csv", "C__a.csv"),
        ("a$(b)\x1b\u202e\ud800.csv", "a_(b)___.csv"),
        ("é" * 250 + ".csv", "é" * 100 + ".csv"),
    ],
    ids=ascii,
)
def test_a_name_is_made_safe(name, saved):
    assert safe_file_name(name, "Read conftest.py, and write summary.md.") == saved


def test_json_has_the_path_in_place_of_a_large_file(cli):
    Path("in.csv").write_text("id\n" + "1\n" * 50_000)
    ran = cli(*RUN, "--json")
    path = str(Path("copy.csv").absolute())
    assert json.loads(ran.out)["files"] == [
        {"name": "copy.csv", "mime_type": "text/csv", "size": 100_003, "path": path}
    ]
    assert len(ran.out) < 5_000


def test_a_later_turn_has_the_files_and_saves_only_its_own(cli, writes):
    cli(*RUN, "--thread", "t")
    writes('answer(open("copy.csv").read())')
    Path("photo.png").write_bytes(b"")
    ran = cli("run", "Read it", "--thread", "t", "--file", "photo.png", "-q")
    assert (ran.out, ran.err) == (TABLE + "\n", "")
    writes('open("copy.csv", "w").write("new")\nanswer("Done")')
    cli("run", "Change it", "--thread", "t")
    assert [Path(name).read_text() for name in ("copy.csv", "copy-2.csv")] == [TABLE, "new"]


def test_a_resumed_run_has_the_files_that_it_began_with(cli, writes):
    writes(f'ask_user("Sure?")\n{COPY}')
    assert cli(*RUN, "--thread", "t").status == 1
    changed = cli("run", "--thread", "t", "--untrusted-file", "in.csv", stdin="yes\n")
    assert "Files cannot be changed" in changed.err
    Path("in.csv").write_text("The next night's file")
    assert "in.csv has changed" in cli(*RUN, "--thread", "t", stdin="yes\n").err
    Path("in.csv").unlink()
    assert cli("run", "--thread", "t", stdin="yes\n").status == 0
    assert [path.read_text() for path in Path().glob("*.csv")] == [TABLE]


def test_a_file_that_was_not_saved_is_saved_by_the_next_command(cli, model):
    Path("out").symlink_to("unmounted")
    ran = cli(*RUN, "--thread", "t", "--save-files", "out", "--json")
    assert ran.status == 1
    assert "copy.csv could not be saved in out" in ran.err
    assert "base64" in json.loads(ran.out)["files"][0]
    assert cli(*RUN, "--thread", "t").status == 0
    assert (Path("copy.csv").read_text(), len(model.requests)) == (TABLE, 1)


def test_each_row_saves_its_own_file(cli, writes):
    Path("rows.csv").write_text("word\none\ntwo\n")
    writes('open("a.csv", "w").write(open("in.csv").read() + inputs["word"])\nanswer("Done")')
    ran = cli("run", "Add #input.word", "--file", "in.csv", "--inputs", "rows.csv", "--json")
    paths = [json.loads(line)["files"][0]["path"] for line in ran.out.splitlines()]
    assert [Path(path).read_text() for path in paths] == [TABLE + "one", TABLE + "two"]
    assert "Row 2: Saved a-2.csv" in ran.err


def test_a_dry_run_saves_nothing(cli):
    assert cli(*RUN, "--dry-run").status == 0
    assert not Path("copy.csv").exists()


def test_an_untrusted_file_is_marked(cli, monkeypatch):
    given = []
    monkeypatch.setattr(
        "agentgraphs.cli.once.check_request", lambda request, *_: given.extend(request["files"])
    )
    cli("run", "Copy it", "--untrusted-file", "in.csv")
    assert given == [{"path": "in.csv", "untrusted": True}]
    assert Path("copy.csv").read_text() == TABLE


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (("--untrusted-file", "gone.csv"), "gone.csv does not exist"),
        (("--save-files", "in.csv/out"), "in.csv is a file"),
        (("--untrusted-file", "in.csv", "--pattern", "hugginggpt"), "takes no --untrusted-file"),
    ],
)
def test_bad_flags_are_refused_before_a_model_is_called(cli, model, flags, error):
    assert error in cli(*RUN, *flags).err
    assert not model.requests
