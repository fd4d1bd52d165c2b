import asyncio
import gc
import json
import os
import random
from collections import defaultdict
from pathlib import Path

import pytest

NOT_QUICK = {"slow", "model", "server"}
OUR_CODE = [Path(__file__).parents[1] / folder for folder in ("agentgraphs", "tests")]
our_warnings = []

# Graphs make many short-lived objects, and at its default pace the collector keeps rescanning them.
gc.set_threshold(50_000)


def pytest_collection_finish():
    """Spare the garbage collector the imported modules and the tests, which live to the end."""
    gc.freeze()


def pytest_unconfigure():
    """Spare pytest's closing collections too, since xdist interrupts a worker that ends slowly."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)  # The marks must be there before `-m` selects by them.
def pytest_collection_modifyitems(items):
    """Of a test marked `sample(n)`, keep n cases quick and mark the others `slow`.

    The test's name seeds the draw. So every run draws the same cases, while the tests of a file
    spread over the patterns and over `invoke` and `ainvoke`.
    """
    cases_of = defaultdict(list)
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if "sample" in marks and not marks & NOT_QUICK:
            cases_of[item.path, item.originalname].append(item)
    for (_, name), cases in cases_of.items():
        (size,) = cases[0].get_closest_marker("sample").args
        random.Random(name).shuffle(cases)
        for case in cases[size:]:
            case.add_marker("slow")


def pytest_warning_recorded(warning_message):
    is_ours = any(map(Path(warning_message.filename).is_relative_to, OUR_CODE))
    if is_ours and warning_message.category is UserWarning:
        our_warnings.append(warning_message)


def pytest_sessionfinish(session):
    """Fail a quick run in which our code gave a warning that no test expected.

    An `error` filter would change what is tested, since the command line prints its warnings.
    """
    if our_warnings and "not slow" in session.config.option.markexpr:
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        if reporter := session.config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line("\nFAILED: our code warned. Fix the cause, or use pytest.warns.")


@pytest.fixture(scope="session")
def data():
    """Read a public data set from the folder that AGENTGRAPHS_TEST_DATA names, or skip."""

    def rows(name):
        folder = os.environ.get("AGENTGRAPHS_TEST_DATA")
        if not folder:
            pytest.skip("AGENTGRAPHS_TEST_DATA names no folder of public data sets")
        with (Path(folder) / name).open(encoding="utf-8") as lines:
            return [json.loads(line) for line in lines]

    return rows


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    if request.param == "invoke":
        return lambda graph, *args, **kwargs: graph.invoke(*args, **kwargs)
    return lambda graph, *args, **kwargs: asyncio.run(graph.ainvoke(*args, **kwargs))


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": "one"}}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
