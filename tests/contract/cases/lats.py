from tests.contract.cases import Case, has_code, react_turn

CASE = Case(
    {
        "text_sampler": react_turn,
        "rater": lambda call: "Score: 9" if has_code(call) else "Score: 1",
        "judge": lambda call: "Verdict: pass" if has_code(call) else "Verdict: fail",
        "reflector": lambda call: "Look it up.",
    },
    settings={"branches": 2},
)
