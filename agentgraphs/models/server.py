"""Starting and stopping the process that serves a GGUF file on loopback."""

import atexit
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from pydantic import SecretStr

from agentgraphs.errors import ConfigError, ModelError

MAX_SLOTS = 16
SCRIPT = Path(__file__).with_name("serve.py")


class Server:
    """A llama.cpp server in a child process, where a native crash cannot take us with it."""

    def __init__(self, gguf: Path) -> None:
        self.key = SecretStr(secrets.token_urlsafe())
        with tempfile.TemporaryFile() as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", SCRIPT],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                # Threads that spin while they wait write ten times slower on a busy machine.
                env={"OMP_WAIT_POLICY": "passive", **os.environ},
                start_new_session=True,  # Ctrl-C in a notebook or REPL must leave it running.
            )
            atexit.register(self.stop)
            try:
                self.address = self._load(gguf)
            except BaseException:
                self.stop()
                raise
            if not self.address:
                self.stop()
                log.seek(0)
                reason = log.read().decode(errors="replace").strip()[-1000:]
                raise ModelError(f"llama.cpp could not load {gguf}:\n{reason}")

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        atexit.unregister(self.stop)
        with self.process:  # Leaving it closes the pipes and reaps the process.
            self.process.kill()

    def _load(self, gguf: Path) -> str:
        """Return the server's address once it is ready, or nothing if it ended."""
        assert self.process.stdin and self.process.stdout
        # Through the pipe, since other users can read a command line.
        settings = {
            "path": str(gguf),
            "key": self.key.get_secret_value(),
            "slots": setting("AGENTGRAPHS_LOCAL_SLOTS", 1, MAX_SLOTS),
        }
        print(json.dumps(settings), file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()


def setting(variable: str, default: int, highest: int) -> int:
    """A count from the environment."""
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal() or not 1 <= int(text) <= highest:
        raise ConfigError(f"{variable} must be from 1 to {highest}, not {text!r}.")
    return int(text)
