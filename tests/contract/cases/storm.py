from tests.contract.cases import Case, code_of, has_code, word_in


def cited(call):
    return f"It is {code_of(word_in(call))} [1]." if has_code(call) else "It is unknown."


CASE = Case(
    {
        "planner": lambda call: f"Topic: the code of {word_in(call)}",
        "perspectives": lambda call: "- A spy, who asks about secrets.",
        "question": lambda call: f"What is the code of {word_in(call)}?",
        "queries": lambda call: word_in(call),
        "expert": cited,
        "outline": lambda call: "## History",
        "revise": lambda call: "## Code\n## Use",
        "section": cited,
        "lead": cited,
    },
    reviews=False,
    settings={"perspectives": 1, "turns": 1},
)
