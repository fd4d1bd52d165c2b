import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.servers import free_port, listens, serving

SERVER = Path(__file__).with_name("server.py")
KINDS = ["stdio", "stdio old", "http", "http old"]


class Bank:
    """The server of `server.py`, on one transport and one generation of the protocol."""

    def __init__(self, kind, folder):
        self.folder, self.journal, self.is_old = folder, folder / "journal", "old" in kind
        self.is_http, self._running = "http" in kind, ExitStack()
        self._args = [str(SERVER), str(self.journal), *kind.split()[1:]]
        self.settings = {"command": sys.executable, "args": self._args}
        if self.is_http:
            self._port = free_port()
            self.settings = {"url": f"http://127.0.0.1:{self._port}/mcp"}
            self.restart()

    def restart(self):
        self.stop()
        command = [sys.executable, *self._args, self._port]
        self._running.enter_context(serving(command, lambda: listens(self._port), self.folder))

    def stop(self):
        self._running.close()

    def done(self):
        """What the server has done since this was last asked."""
        lines = self.journal.read_text().splitlines() if self.journal.exists() else []
        self.journal.unlink(missing_ok=True)
        return lines


@pytest.fixture(scope="module", params=KINDS)
def bank(request, tmp_path_factory):
    bank = Bank(request.param, tmp_path_factory.mktemp("bank"))
    yield bank
    bank.stop()


@pytest.fixture(scope="module")
def connected(bank):
    from agentgraphs import mcp_tools

    return {tool.name: tool for tool in mcp_tools({"bank": bank.settings})}


@pytest.fixture
def tools(bank, connected):
    bank.done()
    return connected
