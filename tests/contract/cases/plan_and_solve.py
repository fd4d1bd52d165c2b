from tests.contract.cases import Case, code_of, word_in

CASE = Case(
    {"planner": lambda call: f"I plan to recall it.\nAnswer: {code_of(word_in(call))}"},
    calls_search=False,
    reviews=False,
)
