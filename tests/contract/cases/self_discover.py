from tests.contract.cases import Case, code_of, word_in

CASE = Case(
    {
        "select": lambda call: "1, 23",
        "adapt": lambda call: "- Name the word.\n- Recall its code.",
        "implement": lambda call: "1. Name the word.\n2. Recall its code.",
        "follow": lambda call: f"1. It is {word_in(call)}.\nAnswer: {code_of(word_in(call))}",
    },
    calls_search=False,
    reviews=False,
)
