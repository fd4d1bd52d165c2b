from tests.contract.cases import Case, answer_if_found, word_in

CASE = Case(
    {"planner": lambda call: f'1. search(query="{word_in(call)}")\n', "joiner": answer_if_found}
)
