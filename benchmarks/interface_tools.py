"""The tools of `interfaces.py`, in a file that the command line and the server can load."""

from agentgraphs import declare

FILLER = "Nothing else of note happened in the archive on day {}. "


@declare(role="search")
def search(query: str) -> list[dict]:
    """Find a code. The word "omega" also finds 400 kB of other passages."""
    word = query.split()[-1].strip("?")
    found = [{"title": "Codes", "source": "codes.txt", "text": f"It is CODE-{word.upper()}."}]
    others = range(200 if word == "omega" else 0)
    return found + [
        {"title": f"Day {n}", "source": f"{n}.txt", "text": FILLER.format(n) * 36} for n in others
    ]


@declare(read_only=True)
def balance(account: int) -> int:
    """An account's balance."""
    return account % 97


@declare(undo=lambda args, value: None)
def credit(account: int, cents: int) -> str:
    """Add to an account."""
    return "credited"


accounts = [balance, credit]
