import re
import subprocess
import sys
from pathlib import Path

import pytest

import agentgraphs

PACKAGE = Path(agentgraphs.__file__).parent
LAYERS = [
    ["models"],
    ["core"],
    ["plan", "tools"],
    ["patterns"],
    ["display", "evaluation", "serving"],
    ["cli"],
]
RANK = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}


@pytest.mark.parametrize("folder", RANK)
def test_imports_point_one_way(folder):
    source = "\n".join(path.read_text() for path in (PACKAGE / folder).rglob("*.py"))
    imported = set(re.findall(r"^ *from agentgraphs\.(\w+)", source, re.MULTILINE))
    assert [name for name in imported if RANK.get(name, 0) > RANK[folder]] == []


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys, agentgraphs; print([m for m in sys.modules if m.startswith('lang')])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_every_public_name_exists():
    assert all(getattr(agentgraphs, name) for name in agentgraphs.__all__)
