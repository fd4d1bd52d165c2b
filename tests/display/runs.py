"""Scripted runs for the views to show."""

from agentgraphs import create_rewoo, declare
from agentgraphs.patterns import factory
from agentgraphs.testing import ScriptedModel
from agentgraphs.tools import calculator
from tests.contract.cases import case_of, code_of

THREE_STEPS = """\
Plan: Find the first size.
#E1 = size[Port Ansel]
Plan: Find the second size.
#E2 = size[Carrowgate]
Plan: Subtract.
#E3 = calculator[#E1 - #E2]"""

HOSTILE = (
    "</pre></title></svg><script>document.title='owned'</script><img src=x onerror=alert(1)>"
    "[bold red]{{ 7*7 }} \x1b[2J\x1b]0;owned\x07 \u202e"
)


@declare(read_only=True)
def size(city: str) -> int:
    """The population of a city."""
    return {"Port Ansel": 480_000, "Carrowgate": 400_000}[city]


@declare(read_only=True)
def search(query: str) -> list[dict]:
    """Search the documents."""
    return [{"title": query, "source": "codes.md", "text": f"Its code is {code_of(query)}."}]


def planned(plan=THREE_STEPS, tools=(size, calculator), answer="80,000", **options):
    script = {"planner": lambda _: plan, "solver": lambda _: f"Thought: So.\nAnswer: {answer}"}
    return create_rewoo(ScriptedModel(script), tools, max_replans=0, **options)


def hostile_run():
    """A graph whose plan, arguments, results, errors and answer all hold HOSTILE, and its input."""

    def echo(text: str) -> str:
        return text

    def fail(text: str) -> str:
        raise ValueError(text)

    steps = [
        {"id": f"E{number}", "purpose": HOSTILE, "tool": tool, "args": {"text": HOSTILE}}
        for number, tool in enumerate(["echo", "fail"], 1)
    ]
    return planned(tools=[echo, fail], answer=HOSTILE), {"task": HOSTILE, "saved_plan": steps}


def sixty_steps():
    """Twelve chains of four, joined in pairs, then in threes, then once; and three alone."""
    lines = [f"#E{n} = calculator[{f'#E{n - 1}' if n % 4 != 1 else n} + 1]" for n in range(1, 49)]
    lines += [f"#E{49 + n} = calculator[#E{8 * n + 4} + #E{8 * n + 8}]" for n in range(6)]
    lines += ["#E55 = calculator[#E49 + #E50 + #E51]", "#E56 = calculator[#E52 + #E53 + #E54]"]
    lines += ["#E57 = calculator[#E55 + #E56 + #E1]", "#E58 = calculator[1 / 0]"]
    return "\n".join([*lines, "#E59 = calculator[#E58 + 1]", "#E60 = calculator[2 + 2]"])


def pattern_graph(name):
    case = case_of(name)
    return factory(name)(case.model(), [search] if case.calls_search else [], **case.settings)
