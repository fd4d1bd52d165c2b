"""Reading results stored by release 0.2 or earlier, which describe a failure only as text."""

import re

from agentgraphs.core.state import Outcome, Raised

_TIMED_OUT, _CALL_MADE = "Timed out", "The call was made"
_NAMED = re.compile(
    r"((?:Arithmetic|Assertion|Attribute|FileExists|FileNotFound|Index|Key|Lookup|NotImplemented|OS"
    r"|Overflow|Permission|Runtime|Timeout|Type|Value|ZeroDivision)Error): (.*)",
    re.DOTALL,
)


def was_stored_in_doubt(result: Outcome) -> bool:
    """Whether an old result that says `failed` would be `unknown` today."""
    errors = [item["error"] for item in result.get("items", ())] or [result["error"]]
    is_old = "raised" not in result and "changes" not in result
    return is_old and any(error and error.startswith((_TIMED_OUT, _CALL_MADE)) for error in errors)


def stored_exception(result: Outcome) -> Raised:
    """Rebuild the `raised` field of an old failed result from its error text."""
    error = result["error"] or ""
    if result["status"] == "rejected":
        return Raised(type="PermissionError", message=error)
    if error.startswith(_TIMED_OUT):
        return Raised(type="TimeoutError", message=error)
    if not (named := _NAMED.fullmatch(error)):
        return Raised(type="RuntimeError", message=error)
    # A KeyError's text is its key in quotes.
    message = re.sub(r"^'(.*)'$", r"\1", named[2]) if named[1] == "KeyError" else named[2]
    return Raised(type=named[1], message=message)
