from tests.contract.cases import Case, code_of, has_code, word_in

CASE = Case(
    {
        "writer": lambda call: "It is a secret.",
        "critic": lambda call: "Verdict: pass" if has_code(call) else "Give it.\nVerdict: fail",
        "reviser": lambda call: code_of(word_in(call)),
    },
    calls_search=False,
    reviews=False,
)
