from tests.contract.cases import Case, code_of, has_code, word_in

CASE = Case(
    {
        "proposer": lambda call: "- Recall it.\n- Guess.",
        "rater": lambda call: "sure" if "Recall" in call.question else "impossible",
        "finisher": lambda call: f"Answer: {code_of(word_in(call))}",
        "judge": lambda call: "Verdict: pass" if has_code(call) else "Verdict: fail",
    },
    calls_search=False,
    reviews=False,
    settings={"beam": 1, "max_depth": 2},
)
