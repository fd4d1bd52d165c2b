from tests.contract.cases import Case, answer_if_found, word_in

CASE = Case(
    {"planner": lambda call: f"1. Find the code of {word_in(call)}.", "replan": answer_if_found}
)
