import pytest
from langchain_core.tools import tool

from agentgraphs import declare
from agentgraphs.patterns import PATTERNS, factory
from tests.contract.cases import case_of, code_of
from tests.contract.desk import WRITING


class Pattern:
    """A pattern under test, with its scripted model and a search tool that notes its calls."""

    def __init__(self, name):
        self.name, self.case = name, case_of(name)
        self.model = self.case.model()
        self.searched = []
        self.on_search = lambda query: None

        @declare(read_only=True)
        @tool
        def search(query: str):
            """Find a code."""
            self.searched.append(query)
            text = self.on_search(query) or f"It is {code_of(query.split()[-1].strip('?'))}."
            return [{"title": "Codes", "source": "codes.txt", "text": text}]

        self.search = search

    def build(self, **options):
        tools = [self.search] if self.case.calls_search else []
        return factory(self.name)(self.model, tools, **self.case.settings | options)


QUICK = ("program", "react", "rewoo")  # One for each way of running tools. CI runs them all.


@pytest.fixture(
    params=[
        pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in PATTERNS
    ]
)
def pattern(request):
    return Pattern(request.param)


@pytest.fixture(
    params=[pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in WRITING]
)
def name(request):
    """The name of a pattern that can work at a `Desk`."""
    return request.param


@pytest.fixture
def searching(pattern):
    if not pattern.case.calls_search:
        pytest.skip("It calls no tool.")
    return pattern
