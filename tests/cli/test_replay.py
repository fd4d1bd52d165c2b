"""`agentgraphs replay` and its exit status."""

from pathlib import Path

from agentgraphs import save_plan

RECIPE = '''# agentgraphs recipe 2
def jot(text: str) -> str:
    """Write a note."""
    note(text)
    return "Done."
'''


def run(cli, source, *flags):
    save_plan("Take a note.", source, "plan.json")
    done = cli("run", "--plan", "plan.json", "--tools", "own_tools:both", *flags)
    assert done.status == 0, done.err
    return done


def test_the_status_says_whether_a_changed_program_or_recipe_does_the_same(cli):
    run(cli, "note('one')\nanswer('Noted.')", "--thread", "t")
    done = cli("replay", "--thread", "t")
    assert (done.status, done.out.split("\n")[1]) == (0, "Answer: Noted.")

    save_plan("Take a note.", "note('two')\nkind(1)\nanswer('Noted.')", "new.json")
    done = cli("replay", "--thread", "t", "--plan", "new.json", "--tools", "own_tools:both")
    assert done.status == 3
    assert "Added: kind(value=1)\nChanged: note(text='two'), where text was 'one'" in done.out

    Path("jot.py").write_text(RECIPE)
    words = "replay", "--thread", "t", "--recipe", "jot.py", "--input", "text=one"
    assert (cli(*words).status, cli(*words, "--ignore", "answer").status) == (3, 0)
    assert Path("notes.txt").read_text() == "one\n"


def test_a_file_or_an_earlier_turn_is_replayed(cli):
    Path("run.json").write_text(run(cli, "answer(note('one'))", "--thread", "t", "--json").out)
    run(cli, "answer(note('two'))", "--thread", "t")
    for words, text in [
        (["run.json"], "one"),
        (["--thread", "t", "--turn", "1"], "one"),
        (["--thread", "t", "--turn", "2"], "two"),
        (["--thread", "t"], "two"),
    ]:
        done = cli("replay", *words)
        assert (done.status, done.out.split("\n")[1]) == (0, f"Answer: noted {text}")


def test_what_cannot_be_replayed_is_an_error(cli):
    cli("run", "Multiply.", "--pattern", "rewoo", "--thread", "t", "--save-plan", "steps.json")
    for words, cause in [
        (["--thread", "t"], "not a run of the pattern program"),
        (["--thread", "t", "--turn", "2"], "no turn 2. Its last is 1"),
        (["--thread", "t", "--plan", "steps.json"], "holds steps"),
        (["--thread", "other"], "no thread 'other'"),
        (["steps.json", "--turn", "1"], "--turn needs --thread"),
    ]:
        done = cli("replay", *words)
        assert (done.status, cause in done.err) == (1, True), done.err
