import pytest

from agentgraphs.program.recipes.file import parse_recipe
from agentgraphs.program.recipes.wording import as_worded
from tests.program.recipes.store import recipe

DOCSTRING = """Remind people who are late.

    Task: At 9, tell Ann 'Pay up' under the title 'Overdue' if she is 30 days late
    Call: remind(who=['Ann'], text='Pay up', days=30)
    """
SIGNATURE = "remind(who: list[str], text: str, days: int = 7, by: Literal['mail', 'sms'] = 'mail')"
REMIND = parse_recipe(recipe(SIGNATURE, DOCSTRING))
ARGS = {"who": ["Bo"], "text": "It's due"}


@pytest.mark.parametrize(
    ("task", "more"),
    [
        ("Text Bo 'It's due'", {"by": "sms", "days": 7}),
        ("At 9 tell Bo \"It's due\", titled 'Overdue', after 1,000 days", {"days": 1000}),
        ("Tell Bo It's due after two days", {"days": 2}),
        ("Tell Bo It's due at -2 days", {"days": -2}),
        ("请告诉Bo：It's due", {}),
    ],
)
def test_arguments_that_the_task_says_pass(task, more):
    assert as_worded(REMIND, ARGS | more, task) == ARGS | more


def test_an_argument_takes_the_tasks_own_spelling():
    given = {"who": ["bo"], "text": "it's  Due"}
    assert as_worded(REMIND, given, "Tell Bo 'It's due'") == ARGS


@pytest.mark.parametrize(
    ("task", "more", "cause"),
    [
        ("Tell Bob 'It's due'", {}, r"does not say \['Bo'\]"),
        ("Tell jo.bo@x.com 'It's due'", {"who": ["bo@x.com"]}, "does not say"),
        ("Tell bo@x.com.au 'It's due'", {"who": ["bo@x.com"]}, "does not say"),
        ("Tell Bo-Ann 'It's due'", {}, "does not say"),
        *(
            (f"Tell Bo 'It's due' after {said}", {"days": days}, f"does not say {days}")
            for said, days in {
                "5": -5,
                "-5": 5,
                "$.50": 50,
                "5k": 5,
                "2 million": 2,
                "two hundred": 2,
                "twenty-two": 2,
                "half an hour": 1,
                "two and a half": 2,
            }.items()
        ),
        ("Tell Bo 'It's due' by mail", {"by": "sms"}, "does not say 'sms'"),
        ("Tell Bo 'It's due'", {"text": ""}, "does not say ''"),
        ("Tell Bo 'It's due'", {"days": 30}, "does not say 30"),
        ("Tell Bo 'It's due' if he owes 30 or more", {}, "no place for the task's 30"),
        ("Tell Bo 'It's due today'", {}, "no place for the task's \"It's due today\""),
        ("Tell Bo 'It's due', titled \u201cLast call\u201d", {}, "no place .* 'Last call'"),
    ],
)
def test_a_choice_that_departs_from_the_task_is_doubted(task, more, cause):
    with pytest.raises(ValueError, match=cause):
        as_worded(REMIND, ARGS | more, task)
