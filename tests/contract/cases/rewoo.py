from tests.contract.cases import Case, word_in

CASE = Case(
    {
        "planner": lambda call: f"Plan: Look it up.\n#E1 = search[{word_in(call)}]",
        "replan": lambda call: f"Plan: Try other words.\n#E2 = search[{word_in(call)} code]",
    }
)
