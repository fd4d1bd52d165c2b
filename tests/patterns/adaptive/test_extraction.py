import pytest

from agentgraphs import create_adaptive
from agentgraphs.testing import ScriptedModel

pytestmark = pytest.mark.sample(3)

PASSAGES = [{"title": "Ell", "source": "", "text": "A river."}]


def second_step(found, call, extracted=None):
    def read():
        return found

    def pay(amount: float | None, note: str = ""):
        return amount

    def post(letter: str):
        return letter

    script = {"planner": [f"#E1 = read[]\n#E2 = {call}"], "solver": ["ok"]}
    model = ScriptedModel(script | {"extractor": [extracted] if extracted else []})
    graph = create_adaptive(model, [read, pay, post], max_repairs=0)
    return graph.invoke({"task": "Pay."})["results"]["E2"]


@pytest.mark.parametrize(
    ("found", "extracted"),
    [
        *[("It is 1.234,56 EUR", reply) for reply in ("1.234,56", "56", "1.234")],
        *[("About 1.5 million", reply) for reply in ("1.5 million", "1.5")],
        *[("221 Baker Street", reply) for reply in ("221 Baker Street", "221")],
        ("It is 12 500 crowns", "500"),
        ("It is 12,5 kg", "12,5"),
        ("It is 3k", "3"),
        ("From 3 to 5 days", "3 to 5"),
        ("It fell to -4 today", "4"),
        ("Due on 2024-05-31", "2024-05-31"),
    ],
)
def test_an_ambiguous_number_is_refused(found, extracted):
    assert (
        "no number that this step can be sure of"
        in second_step(found, "pay[#E1]", extracted)["error"]
    )


@pytest.mark.parametrize(
    ("found", "extracted", "number"),
    [
        ("It costs $1,250.50 in all.", "1250.5", 1250.5),
        ("It fell to -4 today", "It is -4.", -4),
        ("About 1.5 million", "1500000", 1_500_000),
        ("It has five floors", "5", 5),
    ],
)
def test_a_plain_number_is_passed_on(found, extracted, number):
    assert second_step(found, "pay[#E1]", extracted)["value"] == number


def test_free_text_gets_the_whole_result_whatever_its_name():
    assert second_step(PASSAGES, "post[#E1]")["value"] == "Ell: A river."


def test_a_number_for_one_argument_does_not_replace_the_text_of_another():
    assert "different uses" in second_step("5 for rent", "pay[amount=#E1, note=#E1]")["error"]


def test_nothing_is_picked_out_of_an_empty_result():
    assert "#E1 found nothing" in second_step([], "pay[#E1]")["error"]
