"""The manual's shell commands run in a real shell. Those that cannot run here are checked.

Every command must fit a rule in `RUNS` or in `CHECKS`, so a new kind of command needs a new rule.
"""

import argparse
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import pytest
from packaging.requirements import Requirement

from agentgraphs import cli
from tests.manual import PAGES, README, ROOT, SUPPORT, blocks, commands, name_of
from tests.manual_model import manual_reply
from tests.servers import clean_environment, free_port, listens, serving
from tests.standin import OpenAIStandIn

BENCHMARKS = ROOT / "docs/benchmarks.md"


class Run(NamedTuple):
    """What a command prints, the file that it makes, and the answers that it reads."""

    prints: str = ""
    makes: str = ""
    reads: str = ""


# The first pattern that a command matches says what to expect of it, besides exit status 0.
RUNS = {
    r"^(cd|export|printf|rm) ": Run(),
    r"^agentgraphs check": Run("Native calls work"),
    r"^agentgraphs changes": Run("2 changes, 2 ok"),
    r"^agentgraphs replay": Run("is the same as the run"),
    r"^agentgraphs eval questions": Run(r"react +1 +100%.*create_agent +1 +100%", "results.jsonl"),
    r"^agentgraphs run .*(damaged for Ada|customer=Ada)": Run("Refunded: lamp, vase"),
    r"^agentgraphs run .*Kestrel Cup": Run("Answer: .*Ilka Varnamo"),
    r"^agentgraphs run .*17 \* 23": Run("Answer: .*>391<"),
    r"^agentgraphs run .*premier of Westmarch": Run("Answer: .*Maren Oakhurst"),
    r"^agentgraphs run .*How old is she": Run("Answer: .*47 years"),
    r"^agentgraphs run .*--save-plan": Run("Answer: .*sunny", "weather.json"),
    r"^agentgraphs run --plan weather": Run("sunny in Carrowgate.*rainy in Port Ansel"),
    # The shop.
    r"^python seed.py": Run(makes="shop.sqlite"),
    r"agentgraphs run .*Ada Ashgrove's": Run("Answer: Refunded 3 orders", reads="y\n" * 3),
    r"^agentgraphs run .*Bram Ashgrove": Run("Answer: Refunded", reads="Floor lamp\ny\n"),
    r"^agentgraphs run .*overdue.csv": Run(r"Answer: Total: \d+", "reports/overdue.csv"),
    r"^sqlite3 shop.sqlite": Run("1002.*1004.*1006.*Teapot, Wall clock, Bread knife"),
    r"^agentgraphs run --plan recall.*--dry-run": Run(r"Planned: refund_order \(18\)"),
    r"^agentgraphs run --plan recall.*--rule": Run("Answer: Refunded 18 lanterns", reads="y\n"),
    r"^agentgraphs run .*--file customers.xlsx": Run(makes="totals.xlsx"),
    r"^agentgraphs run .*only for Germany": Run(makes="totals-2.xlsx"),
    # The support desk.
    r"^python ask.py .*lamp": Run(r"refunded=\['A1'\]", reads="y\n"),
    r"^python ask.py .*all my orders": Run(r"refunded=\['A1', 'A2'\]", reads="y\ny\n"),
}


def check_install(words):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for word in words[2:]:
        if word.startswith("."):
            extras = Requirement(project["name"] + word[1:]).extras
            assert extras <= project["optional-dependencies"].keys()
        elif word != "-e":
            Requirement(word)


def check_pytest(words):
    """With `--markers`, pytest reads its flags and runs no test."""
    subprocess.run([sys.executable, "-m", *words, "--markers"], cwd=ROOT, check=True)


def check_langgraph(words):
    """tests/serving/test_studio.py starts this server."""
    from langgraph_cli.cli import dev

    dev.make_context("dev", words[2:])


def check_uvicorn(words):
    """tests/serving/test_aegra.py starts this server, with PostgreSQL and Redis."""
    from uvicorn import main

    main.make_context("uvicorn", words[1:])


def check_flags(words):
    """Start the program, and stop it as soon as its own parser has accepted the flags."""

    class Accepted(BaseException):
        pass

    def parse_and_stop(*args, parse=argparse.ArgumentParser.parse_args):
        parse(*args)
        raise Accepted

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Accepted):
        patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        if words[0] == "agentgraphs":
            cli.main(words[1:])
        else:
            patch.setattr(sys, "argv", words[1:])
            patch.syspath_prepend((ROOT / words[1]).parent)
            runpy.run_path(str(ROOT / words[1]), run_name="__main__")


# These commands need the network, run this suite, or stay up.
CHECKS = {
    r"^pip install ": check_install,
    r"^pytest\b": check_pytest,
    r"^langgraph dev\b": check_langgraph,
    r"^uvicorn aegra_api.main:app ": check_uvicorn,
}
# The benchmarks take minutes to hours, and most need data that is not in the repository.
BENCHMARK_CHECKS = {r"^(agentgraphs|python) ": check_flags}


def rule_for(page, command):
    rules = CHECKS | (BENCHMARK_CHECKS if page == BENCHMARKS else {}) | RUNS
    return next((rule for pattern, rule in rules.items() if re.search(pattern, command)), None)


def runs_of(page):
    return [(one, rule) for one in commands(page) if isinstance(rule := rule_for(page, one), Run)]


def environment(**variables):
    """A user's environment, in which this checkout is installed."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return clean_environment(PATH=path, PYTHONPATH=ROOT, COLUMNS=200, **variables)


def run_in_one_shell(runs, folder, **variables):
    """Run the commands in order, with no terminal, in a folder that has only the examples."""
    leftovers = shutil.ignore_patterns(".*", "*.sqlite", "*.xlsx", "reports")
    shutil.copytree(ROOT / "examples", folder / "clone/examples", ignore=leftovers)
    script, logs = ["set -e -o pipefail"], [folder / f"{n}.log" for n in range(len(runs))]
    for (command, run), log in zip(runs, logs, strict=True):
        makes = f"test -s {run.makes} || {{ echo No {run.makes}; exit 1; }}" if run.makes else ""
        streams = f"<<< {shlex.quote(run.reads)} &> {shlex.quote(str(log))}"
        script.append(f"{{\n{command}\n{makes}\n}} {streams}")
    shell = ["bash", "-c", "\n".join(script)]
    status = subprocess.call(
        shell, cwd=folder / "clone", env=environment(**variables), start_new_session=True
    )
    printed = [log.read_text() for log in logs if log.exists()]
    assert status == 0, f"{runs[len(printed) - 1][0]}\n{printed[-1]}"
    for (command, run), text in zip(runs, printed, strict=True):
        assert re.search(run.prints, text, re.DOTALL), f"{command}\n{text}"


def test_every_command_fits_a_rule():
    assert [one for page in PAGES for one in commands(page) if not rule_for(page, one)] == []


@pytest.mark.server
@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", [page for page in PAGES if runs_of(page)], ids=name_of)
def test_a_pages_commands_run(page, tmp_path):
    with OpenAIStandIn(manual_reply) as model:
        run_in_one_shell(runs_of(page), tmp_path, **model.environment)


@pytest.mark.server
@pytest.mark.parametrize(
    ("command", "check"),
    [
        pytest.param(command, rule, id=command[:60])
        for page in PAGES
        for command in commands(page)
        if callable(rule := rule_for(page, command))
    ],
)
def test_a_command_that_cannot_run_here_is_well_formed(command, check):
    words = shlex.split(command, comments=True)
    check([*takewhile(lambda word: word not in ("|", ">"), words)])


@pytest.mark.model
@pytest.mark.timeout(1800)
def test_the_readmes_first_command_needs_no_key_and_no_terminal(tmp_path):
    cache = {name: value for name, value in os.environ.items() if name == "AGENTGRAPHS_CACHE"}
    run_in_one_shell(runs_of(README)[:1], tmp_path, **cache)


@pytest.mark.server
@pytest.mark.timeout(300)
def test_the_support_desks_client_chats_with_langgraph_dev(tmp_path, capsys):
    folder, port = shutil.copytree(SUPPORT.parent, tmp_path / "support"), free_port()
    command = ["langgraph", "dev", "--no-browser", "--no-reload", "--port", port]
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": 1, "LANGGRAPH_NO_VERSION_CHECK": "true"}
    [snippet] = blocks(SUPPORT, "python")
    assert "127.0.0.1:2024" in snippet
    with OpenAIStandIn(manual_reply) as model:
        variables = environment(**model.environment, **offline)
        with serving(command, lambda: listens(port), folder, env=variables):
            exec(snippet.replace(":2024", f":{port}"), {})
    assert re.search(r"(?s)TRK-4471.*TRK-4471.*'refund'.*Refunded A1", capsys.readouterr().out)
