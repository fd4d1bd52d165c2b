"""Arithmetic as people and models write it, rewritten in Python's notation."""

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

_TIDYING = [
    (r"^[\s`\"']+|[\s`\"'=?]+$|\p{Currency_Symbol}", ""),  # quotes, a trailing = and $
    (r"\(\s*\[([^\[\]]*)\]\s*\)", r"(\1)"),  # max([1, 2])
    (r"\[", "("),
    (r"\]", ")"),
]
_REWRITES = [
    (r"(?<![\w.])0+(?=\d)", ""),  # 007
    (r"(?<=[\d)%] ?)x(?= ?[-\d(.])|(?<=%) ?of\b", "*"),  # 3 x 4 and 15% of 80
    (rf"({_NUMBER})(?:%| %(?! ?-\d))(?! ?[\w(.])", r"(\1/100)"),  # 15%, but not 15 % 4
    (rf"({_NUMBER})!(?!=)", r"factorial(\1)"),
    (rf"√ ?({_NUMBER})", r"sqrt(\1)"),
    (r"√", "sqrt"),
    (rf"({_NUMBER}|\)) ?\(", r"\1*("),  # 2(3 + 4)
]


def to_python(expression: str) -> str:
    text = " ".join(expression.lower().translate(_SYMBOLS).split())
    for pattern, replacement in _TIDYING:
        text = regex.sub(pattern, replacement, text)
    text = regex.sub(_CALL_OF_SEVERAL, _space_arguments, text)
    text = regex.sub(_THOUSANDS, lambda number: number[0].replace(",", ""), text)
    for pattern, replacement in _REWRITES:
        text = regex.sub(pattern, replacement, text)
    return text.strip()


def _space_arguments(call: regex.Match[str]) -> str:
    """Commas part the arguments in `max(1,250)`, but group digits in `max(1,250, 900)`."""
    if ", " in call[0]:
        return call[0]
    if regex.search(r"\d,0\d\d", call[0]):
        raise ToolError(f"The commas in {call[0]} are ambiguous. Write numbers without commas.")
    return call[0].replace(",", ", ")
