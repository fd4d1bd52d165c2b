"""Arithmetic as people and models write it, rewritten in Python's notation."""

import ast

import regex

from agentgraphs.errors import ToolError

_SYMBOLS = str.maketrans(
    {
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{MIDDLE DOT}": "*",
        "\N{DIVISION SIGN}": "/",
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "^": "**",
        "²": "**2",
        "³": "**3",
        "π": "pi",
    }
)
_NUMBER = r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_THOUSANDS = r"(?<![\w.]|\d,)[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)"
_CALL_OF_SEVERAL = r"\b(?:max|min|sum|mean|median|gcd|lcm|pow|comb|perm)\s*(\((?:[^()]++|(?1))*\))"

# Notation that would give a number, but perhaps not the one that its writer meant.
_AMBIGUOUS = {
    r"\d% [\d(.]|\d%\(|\)% ?[-+]": "Write 15% * 80 for a percentage, or 15 % 4 for a remainder.",
    r"[/÷] ?[\d.]+ ?\(": "Write 6 / (2 * 3) or 6 / 2 * 3.",
    r"\b\d{4}([-/])\d\d\1\d\d\b(?!\.)|\b\d\d?([-/])\d\d?\2(?:19|20)\d\d\b": (
        "Dates cannot be worked out. If it is no date, put spaces around the operators."
    ),
    r"(\p{Currency_Symbol}).*(?!\1)\p{Currency_Symbol}": (
        "Convert the amounts to one currency, and leave out the symbols."
    ),
    r"[²³][²³\d]": "Write the power with ^.",
}
_TIDYING = [
    (r"^[\s`\"']+|[\s`\"'=?]+$|\p{Currency_Symbol}", ""),  # quotes, a trailing = and $
    (r"\(\s*\[([^\[\]]*)\]\s*\)", r"(\1)"),  # max([1, 2])
    (r"\[", "("),
    (r"\]", ")"),
]
_REWRITES = [
    (r"(?<![\w.])0+(?=\d)", ""),  # 007
    (r"(?<=[\d)%] ?)x(?= ?[-\d(.])|(?<=%) ?of\b", "*"),  # 3 x 4 and 15% of 80
    (rf"({_NUMBER})(?:%| %(?! ?-\d))(?! ?[\w(.])", r"(\1*percent)"),  # 15%, but not 15 % 4
    (rf"({_NUMBER})!(?!=)", r"factorial(\1)"),
    (rf"√ ?({_NUMBER})", r"sqrt(\1)"),
    (r"√", "sqrt"),
    (rf"({_NUMBER}|\)) ?\(", r"\1*("),  # 2(3 + 4)
]


def to_python(expression: str) -> str:
    """The expression as Python source. Raises ToolError if it can be read in two ways."""
    text = " ".join(expression.lower().split())
    for pattern, advice in _AMBIGUOUS.items():
        if found := regex.search(pattern, text):
            raise ToolError(f"{found[0]!r} is ambiguous. {advice}")
    text = text.translate(_SYMBOLS)
    for pattern, replacement in _TIDYING:
        text = regex.sub(pattern, replacement, text)
    text = regex.sub(_CALL_OF_SEVERAL, _space_arguments, text)
    text = regex.sub(_THOUSANDS, lambda number: number[0].replace(",", ""), text)
    for pattern, replacement in _REWRITES:
        text = regex.sub(pattern, replacement, text)
    return text.strip()


def refuse_added_percentage(node: ast.AST) -> None:
    """A till makes `80 + 15%` 92, and a spreadsheet makes it 80.15, so neither is assumed."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            if _is_percentage(right) and not _is_ratio(left):
                raise ToolError(
                    "Adding a percentage to a number, or subtracting one, is ambiguous. "
                    "Write 80 * (1 + 15%) for 15% more than 80, or 80 * (1 - 15%) for 15% less."
                )


def _is_percentage(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(_, ast.Mult(), ast.Name("percent")):
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return _is_percentage(left) and _is_percentage(right)
        case ast.UnaryOp(_, part) | ast.BinOp(part, ast.Div(), ast.Constant()):
            return _is_percentage(part)
    return False


def _is_ratio(node: ast.expr) -> bool:
    """Whether adding a percentage to this is plain addition, as in `1 + 5%` or `20% + 5%`."""
    match node:
        case ast.Constant(1):
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _is_ratio(left) and _is_ratio(right)
    return _is_percentage(node)


def _space_arguments(call: regex.Match[str]) -> str:
    """Commas group digits in `max(1,250, 900)`. In `max(1,250)` they could do either job."""
    if ", " in call[0]:
        return call[0]
    needs_two = call[0].startswith(("pow", "comb"))  # So `pow(2,100)` has only one reading.
    if regex.search(r"\d,0\d\d" if needs_two else r"(?<![\d.])\d{1,3},\d{3}(?!\d)", call[0]):
        raise ToolError(
            f"The commas in {call[0]} are ambiguous. Put a space after each one between arguments."
        )
    return call[0].replace(",", ", ")
