import json

from tests.cli.test_program import notes
from tests.cli.test_program import writes as writes
from tests.cli.test_review import ALL, LOOP, RUN, TOOLS
from tests.cli.test_review import bank as bank

THREAD = ("--thread", "t")
UNDO = ("undo", *THREAD, *TOOLS)


def test_the_last_turn_is_undone_newest_first_and_once(cli, writes):
    writes("pay('z', 9)\nanswer('Paid.')", LOOP)
    for _ in range(2):
        assert vars(cli(*RUN, *THREAD)) == {"status": 0, "out": "Paid.\n", "err": ""}
    first, again = cli(*UNDO), cli(*UNDO, "--json")
    assert (first.status, again.status, first.out.splitlines()[-1]) == (0, 0, "3 changes, 3 undone")
    assert [change["status"] for change in json.loads(again.out)] == ["undone"] * 3
    assert notes() == ["z=9", *ALL, "-receipt-c", "-receipt-b", "-receipt-a"]
    listed = cli("changes", *THREAD).out
    assert listed.endswith("4 changes, 1 ok, 3 undone\n")
    assert listed.splitlines()[1].split() == ["Row", "Id", "who", "amount", "Turn", "Outcome"]


def test_an_id_is_given_as_the_table_shows_it(cli, writes):
    writes(LOOP, "answer('Nothing.')")
    cli(*RUN, *THREAD)
    cli(*RUN, *THREAD)
    assert "give their ids" in cli(*UNDO).err
    [id_] = [line.split()[1] for line in cli("changes", *THREAD).out.splitlines() if '"b"' in line]
    for wrong in ("xyzxyzxy", "", id_[:3]):
        assert "Nothing was undone" in cli(*UNDO, id_, wrong).err
    assert (cli(*UNDO, id_).status, notes()) == (0, [*ALL, "-receipt-b"])


def test_what_cannot_be_undone_is_named_and_fails_the_command(cli, writes):
    writes("pay('a', 1)\nmail('hi')\nanswer('')")
    cli(*RUN, *THREAD)
    assert "no tool named pay. Give the --tools" in cli("undo", *THREAD).err
    ran = cli(*UNDO)
    assert (ran.status, "1 change could not be undone. mail declares no" in ran.err) == (1, True)
    assert notes() == ["a=1", "hi", "-receipt-a"]


def test_an_unfinished_job_that_was_undone_starts_again(cli, writes):
    writes(*["pay('a', 1)\nmail('hi')\nask_user('More?')\npay('b', 2)\nanswer('Done.')"] * 2)
    cli(*RUN, *THREAD)
    cli(*UNDO)
    assert cli(*RUN, *THREAD, stdin="Yes\n").out == "Done.\n"
    assert notes() == ["a=1", "hi", "-receipt-a", "a=1", "b=2"]
