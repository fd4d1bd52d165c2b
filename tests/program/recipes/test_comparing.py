import pytest

from agentgraphs.program.recipes.comparing import is_worded_like, nearest_example
from agentgraphs.program.recipes.file import parse_recipe
from tests.program.recipes.store import recipe

DOCSTRING = """Archive the latest closed ticket from a client.

    Task: Archive the last closed ticket from Ann. She has left.
    Call: archive(client='Ann')
    """
ARCHIVE = parse_recipe(recipe("archive(client: str)", DOCSTRING))
BO = {"client": "Bo"}


@pytest.mark.parametrize(
    ("task", "is_sure"),
    [
        ("Bo has left, so could you please archive his most recent closed ticket?", True),
        ("Archive Bo's newest closed ticket", False),
        ("Archive the last thing from Bo that is closed", False),
        ("File away Bo's latest resolved ticket", False),
        ("Bo can't log in. Archive his latest closed ticket.", False),
        ("Archiviere Bos letztes Ticket, the latest", False),
    ],
)
def test_the_examples_own_words_are_sure_and_others_are_left_to_a_model(task, is_sure):
    assert is_worded_like(ARCHIVE, BO, task) is is_sure


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("Archive Bo's last closed billing ticket", "no place for the task's 'billing'"),
        ("Archive Bo's last closed ticket and phone him", "no place for the task's 'phone'"),
        ("Don\u2019t file Bo's last closed ticket", "no place for the task's \"don't\""),
        ("File Bo's oldest closed ticket", "no place for the task's 'oldest'"),
        ("Archive Bo's last ticket", "does not say 'closed'"),
        ("Archive all of Bo's last tickets", "does not say 'closed'"),
        ("Archive Bo's last thing", "does not say 'closed'"),
        ("File away Bo's resolved tickets", "does not say 'latest'"),
        ("Was Bo's last closed ticket archived?", "only asks a question"),
        ("Archive the last closed ticket to Bo", "says 'to' before client"),
        ("Delete Bo's last closed ticket", "ask for delete_ticket"),
    ],
)
def test_words_that_show_another_job_are_named(task, cause):
    with pytest.raises(ValueError, match=cause):
        is_worded_like(ARCHIVE, BO, task, ["delete_ticket", "delete_user", "close_ticket"])


@pytest.mark.parametrize(
    ("task", "args"),
    [("Wipe it, by force", {"force": True}), ("Wipe it slowly", {"pace": "slowly"})],
)
def test_an_option_is_set_only_if_the_task_names_it(task, args):
    signature = "wipe(force: bool = False, pace: Literal['fast', 'slowly'] = 'fast')"
    wipe = parse_recipe(recipe(signature, "Wipe it."))
    assert is_worded_like(wipe, args, task)
    with pytest.raises(ValueError, match="does not ask for"):
        is_worded_like(wipe, args, "Wipe it")


def test_a_recipe_with_no_example_is_held_to_its_description():
    lock = parse_recipe(recipe("lock(user: str)", "Lock an account."))
    assert is_worded_like(lock, {"user": "Bo"}, "Please lock Bo's account")
    assert not is_worded_like(lock, {"user": "Bo"}, "Unlock Bo's account")
    assert nearest_example(lock, {"user": "Bo"}, "") == "Lock an account. lock(user='Bo')"


def test_the_nearest_example_is_given_the_new_arguments():
    examples = (
        f"    Task: {task}\n    Call: pay(giver='Ann', taker='Bo', cents=5)\n"
        for task in ("Ann pays Bo 5", "Move 5 from ann to Bo")
    )
    pay = parse_recipe(
        recipe("pay(giver: str, taker: str, cents: int)", f"Pay.\n{''.join(examples)}")
    )
    args = {"giver": "Bo", "taker": "Ann", "cents": 50}
    assert nearest_example(pay, args, "Move 50 of Bo's to Ann") == "Move 50 from Bo to Ann"
