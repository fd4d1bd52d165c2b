from tests.contract.cases import Case, word_in

CASE = Case(
    {"planner": lambda call: f"1. Find the code of {word_in(call)}.", "replan": lambda _: "None"}
)
