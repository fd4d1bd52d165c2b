import os
import shutil

import pytest

from tests.servers import ROOT, clean_environment

TOOLS = '''
from agentgraphs import declare

@declare(read_only=True)
def search(query: str):
    """Find a code."""
    text = f"It is CODE-{query.split()[-1].strip('?').upper()}."
    return [{"title": "Codes", "source": "codes.txt", "text": text}]

def stamp(n: int):
    """Stamp a number."""
    with open("stamps.txt", "a") as stamps:
        print(n, file=stamps)
'''


@pytest.fixture(autouse=True)
def no_operator_settings(monkeypatch):
    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy of what a server needs, so that it reads no `.env` and leaves nothing in ours."""
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(ROOT / "langgraph.json", folder)
    shutil.copytree(ROOT / "agentgraphs", folder / "agentgraphs")
    (folder / "own_tools.py").write_text(TOOLS)
    return folder
