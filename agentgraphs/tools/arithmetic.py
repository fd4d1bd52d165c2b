"""The calculator: simpleeval, narrowed to numbers, in exact fractions where it can be."""

import ast
import math
import reprlib
from fractions import Fraction

import simpleeval  # type: ignore[import-untyped]

from agentgraphs.errors import ToolError
from agentgraphs.tools.base import text_tool
from agentgraphs.tools.maths import CONSTANTS, FUNCTIONS, OPERATORS, Number
from agentgraphs.tools.notation import refuse_added_percentage, to_python

_MAX_CHARACTERS = 1000
_LARGEST_ROUNDED = 2**53  # Past it, the last digits of an approximation would be made up.
_SYNTAX = (ast.Constant, ast.Name, ast.UnaryOp, ast.BinOp, ast.Compare, ast.Call)


def calculate(expression: str) -> int | float:
    shown = reprlib.repr(expression)
    not_arithmetic = f"{shown} is not arithmetic. Give only numbers and operators, as in 12 * 3.5."
    # Python would drop everything after a #, such as a reference left in the text.
    if "#" in expression:
        raise ToolError(not_arithmetic)
    if len(expression) > _MAX_CHARACTERS:
        raise ToolError(f"{not_arithmetic} The limit is {_MAX_CHARACTERS} characters.")
    try:
        return _evaluate(to_python(expression))
    except simpleeval.FunctionNotDefined as error:
        known = ", ".join(FUNCTIONS)
        raise ToolError(f"There is no function {error.func_name}. Use one of: {known}.") from error
    except (SyntaxError, simpleeval.InvalidExpression) as error:
        raise ToolError(not_arithmetic) from error
    except ZeroDivisionError as error:
        raise ToolError(f"{shown} divides by zero.") from error
    except OverflowError as error:
        raise ToolError(f"{shown} involves a number that is too large.") from error
    except RecursionError as error:
        raise ToolError(f"{shown} has too many operations. Work it out in parts.") from error
    except (TypeError, ValueError) as error:
        raise ToolError(f"{shown} cannot be worked out: {error}.") from error


class _Evaluator(simpleeval.SimpleEval):  # type: ignore[misc]
    """Checks every value on the way, so that no operator meets text or a huge number."""

    is_exact = True
    """Whether no value so far was an approximation, such as `pi` or a square root."""

    def _eval(self, node: ast.AST) -> Number:
        if not isinstance(node, _SYNTAX):
            raise simpleeval.FeatureNotAvailable(type(node).__name__)
        refuse_added_percentage(node)
        value = super()._eval(node)
        if not isinstance(value, Number):
            raise simpleeval.FeatureNotAvailable(type(value).__name__)
        if not math.isfinite(value):
            raise OverflowError
        if isinstance(value, int):
            return value
        if isinstance(value, float) and not isinstance(node, ast.Constant):
            self.is_exact = False
        # Going through text makes 0.1 a tenth, not the binary number nearest to it.
        exact = Fraction(repr(value)) if isinstance(value, float) else value
        return exact.numerator if exact.denominator == 1 else exact


def _evaluate(source: str) -> int | float:
    evaluator = _Evaluator(OPERATORS, FUNCTIONS, CONSTANTS)
    value: Number = evaluator.eval(source, ast.parse(source, mode="eval").body)
    if isinstance(value, int) and (evaluator.is_exact or abs(value) < _LARGEST_ROUNDED):
        return value
    # Only noise is rounded off. A third keeps every digit, so a later step can triple it to 1.
    short = float(f"{float(value):.12g}")
    number = short if math.isclose(short, value, rel_tol=2e-15) else float(value)
    return int(number) if number.is_integer() and abs(number) < _LARGEST_ROUNDED else number


calculator = text_tool(
    calculate,
    name="calculator",
    parameter="expression",
    role="calculator",
    description="Works out an arithmetic expression of numbers, such as (12 + 3) * 4.",
)
