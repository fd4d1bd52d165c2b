"""Reflexion against a single attempt on HumanEval, with each problem's tests as the evaluator.

The first trial is the single attempt. This runs code that the model wrote, in no sandbox.
"""

import ast
import inspect
import sys
import tempfile
from pathlib import Path

from resumable import arguments, cost, read_rows, run_rows, terse

from agentgraphs import create_reflexion
from agentgraphs.evaluators import command_evaluator

# The problem's own text comes first, for the imports and helpers that an answer may leave out.
CHECK = """\
import sys, traceback
{prompt}
{test}
try:
    exec(compile(open("solution.py", encoding="utf-8").read(), "solution.py", "exec"))
    check({entry_point})
except Exception as error:
    sys.exit(f"{{traceback.extract_tb(error.__traceback__)[-1].line[:200]}}\\n{{error!r:.200}}")
"""


def task_of(row: dict) -> str:
    """The docstring as prose. Left in the code, a small model spends its reply on copying it."""
    module = ast.parse(row["prompt"])
    function = module.body[-1]
    texts = [line.value.value for line in function.body if isinstance(line, ast.Expr)]
    function.body = [ast.Expr(ast.Constant(...))]
    return (
        f"{inspect.cleandoc(texts[0])}\n\nComplete this Python code to do that. "
        f"Reply with one code block and no comments.\n```python\n{ast.unparse(module)}\n```"
    )


def solve(row: dict) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "check.py").write_text(CHECK.format(**row), encoding="utf-8")
        tests = command_evaluator(
            [sys.executable, "check.py"], filename="solution.py", folder=folder, seconds=5
        )
        graph = create_reflexion(
            terse(args.model, 240, stop=["\n```\n", "\n#", "\nprint(", "\nassert"]),
            evaluator=tests,
            max_trials=args.trials,
            models={"reflector": terse(args.model, 70, stop=["\n\n"])},
        )
        output = graph.invoke({"task": task_of(row)})
    return {"attempts": output["attempts"], "usage": output["usage"]}


if __name__ == "__main__":
    parser = arguments(__doc__, rows=15)
    parser.add_argument("--trials", type=int, default=2)
    args = parser.parse_args()
    outcomes = run_rows(args, read_rows(args.data)[: args.rows], solve)
    passes = [[attempt["passed"] for attempt in outcome["attempts"]] for outcome in outcomes]
    print(f"Single attempt: {sum(passed[0] for passed in passes)} of {len(passes)}")
    print(f"Reflexion: {sum(map(any, passes))} of {len(passes)}")
    print(cost([outcome["usage"] for outcome in outcomes]))
