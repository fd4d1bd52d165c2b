from tests.contract.cases import Case, answer_if_found, word_in


def look_up(call):
    return f"Plan: Look it up.\n#E1 = search[{word_in(call)}]"


CASE = Case({"planner": look_up, "replan": look_up, "checker": answer_if_found})
