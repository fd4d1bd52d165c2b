from tests.contract.cases import Case, has_code, react_turn


def guess_until_told(call):
    return react_turn(call) if "Look it up." in call.text else "Action: finish[A guess.]"


CASE = Case(
    {
        "text_agent": guess_until_told,
        "judge": lambda call: "Verdict: pass" if has_code(call) else "Verdict: fail",
        "reflector": lambda call: "Look it up.",
    },
    reviews=False,
)
