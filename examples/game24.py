"""Tree of Thoughts on the Game of 24: make 24 from four numbers, using each once, with + - * /.

    python examples/game24.py PUZZLES.jsonl                                 # a model does both
    python examples/game24.py PUZZLES.jsonl --proposer code --rater code    # no model

Each line of the file has "numbers", such as "4 9 10 13". Arithmetic checks every answer.
"""

import argparse
import json
import operator
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import permutations
from pathlib import Path

from agentgraphs import Score, ToolError, create_tree_of_thoughts
from agentgraphs.tools import calculator

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
Hand = tuple[Fraction, ...]


def task_for(numbers: str) -> str:
    return f"Make 24 from {numbers}"


def hand_of(text: str) -> Hand:
    return tuple(sorted(map(Fraction, text.split())))


def dealt(task: str) -> Hand:
    return hand_of(task.partition(" from ")[2])


def left_after(task: str, thoughts: list[str]) -> Hand:
    return hand_of(thoughts[-1].partition("left:")[2].strip(" )")) if thoughts else dealt(task)


def moves(hand: Hand) -> Iterator[tuple[str, Hand]]:
    """Each way to combine two of the numbers, and the numbers that it leaves."""
    for first, second in permutations(range(len(hand)), 2):
        a, b = hand[first], hand[second]
        others = [number for place, number in enumerate(hand) if place not in (first, second)]
        for sign, operation in OPERATIONS.items():
            if (sign != "/" or b) and (made := operation(a, b)) >= 0:
                yield f"{a} {sign} {b} = {made}", tuple(sorted([*others, made]))


def propose(task: str, thoughts: list[str]) -> list[str]:
    """Every legal step. The last is written out as one expression."""
    steps = [
        f"{move} (left: {' '.join(map(str, left))})"
        for move, left in moves(left_after(task, thoughts))
    ]
    if len(thoughts) < 2:
        return steps
    return [f"Answer: {expression(task, [*thoughts, step])}" for step in steps]


def expression(task: str, steps: list[str]) -> str:
    written = [(str(number), str(number)) for number in dealt(task)]
    for step in steps:
        a, sign, b, _, made = step.split()[:5]
        left, right = (written.pop([value for value, _ in written].index(n))[1] for n in (a, b))
        written.append((made, f"({left} {sign} {right})"))
    return written[0][1][1:-1]


@cache
def can_make_24(hand: Hand) -> bool:
    return hand == (24,) or any(can_make_24(left) for _, left in moves(hand))


def rate(task: str, thoughts: list[str]) -> float:
    """A perfect rater, against which to compare a model's."""
    return float(can_make_24(left_after(task, thoughts)))


def check(task: str, answer: str) -> Score:
    text = answer.partition("=")[0].strip()
    if not re.fullmatch(r"[\d\s()+*/-]{1,100}", text) or re.search(r"\*\s*\*|/\s*/", text):
        return Score(0, False, "Write one expression, of numbers, brackets and + - * /.")
    if hand_of(" ".join(re.findall(r"\d+", text))) != dealt(task):
        return Score(0, False, "Use each of the four numbers once.")
    try:
        value = calculator.invoke(text)
    except ToolError as error:
        return Score(0, False, str(error))
    return Score(1, True) if value == 24 else Score(0, False, f"That makes {value}.")


def numbers_left(thoughts: list[str]) -> tuple[str, ...]:
    """Two paths that leave the same numbers are one state."""
    return tuple(sorted(thoughts[-1].rpartition("left:")[2].strip(" )").split()))


PROMPTS = {
    "proposer": "Combine two of the numbers that are left, with + - * or /. "
    "List {branches} different ways, one a line.",
    "rater": "Can the numbers that are left make 24, with + - * and /? "
    "Try one sum, then end with one word: sure, likely or impossible.",
    "finisher": "Write the steps as one expression that uses each of the four numbers once.",
}
ONE, TWO, THREE = "8 - 2 = 6 (left: 1 3 6)", "1 + 3 = 4 (left: 4 6)", "4 * 6 = 24 (left: 24)"
WORKED = {
    "proposer": [
        ("(none)", f"{ONE}\n3 * 8 = 24 (left: 1 2 24)\n1 + 2 = 3 (left: 3 3 8)"),
        (ONE, f"{TWO}\n6 / 3 = 2 (left: 1 2)\n6 - 1 = 5 (left: 3 5)"),
    ],
    "rater": [
        (ONE, "(1 + 3) * 6 = 24\nsure"),
        (f"{ONE}\n6 / 3 = 2 (left: 1 2)", "1 + 2 = 3, too small\nimpossible"),
        ("1 + 8 = 9 (left: 2 3 9)", "2 * 9 + 3 = 21, close\nlikely"),
    ],
    "finisher": [(f"{ONE}\n{TWO}\n{THREE}", "Answer: (1 + 3) * (8 - 2)")],
}
EXAMPLES = {
    name: [
        {"task": task_for("1 2 3 8"), "thoughts": thoughts, "reply": reply}
        for thoughts, reply in turns
    ]
    for name, turns in WORKED.items()
}


def build(model=None, proposer="model", rater="model", **settings):
    if (proposer, rater) == ("model", "code"):
        raise ValueError("The code rater trusts the numbers left, so it needs the code proposer.")
    return create_tree_of_thoughts(
        model,
        proposer=propose if proposer == "code" else "list",
        rater=rate if rater == "code" else "value",
        evaluator=check,
        state_key=numbers_left,
        prompts=PROMPTS,
        examples=EXAMPLES,
        **settings,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("puzzles", type=Path)
    parser.add_argument("--rows", type=int, default=3)
    parser.add_argument("--model")
    parser.add_argument("--proposer", choices=["model", "code"], default="model")
    parser.add_argument("--rater", choices=["model", "code"], default="model")
    parser.add_argument("--search", choices=["beam", "depth_first"], default="beam")
    parser.add_argument("--beam", type=int, default=3)
    args = parser.parse_args()
    try:
        lines = args.puzzles.read_text(encoding="utf-8").splitlines()[: args.rows]
        graph = build(args.model, args.proposer, args.rater, search=args.search, beam=args.beam)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    solved = 0
    for line in lines:
        task = task_for(json.loads(line)["numbers"])
        output = graph.invoke({"task": task})
        passed = check(task, output["answer"]).passed
        solved += passed
        print(f"{task}: {output['answer']!r} is {'right' if passed else 'wrong'}")
    print(f"Solved {solved} of {len(lines)}")


if __name__ == "__main__":
    main()
