"""Real servers on loopback, each stopped when its `with` block ends."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
START_SECONDS = 180


def free_port():
    """Below the range that port 0 draws from, so no other test takes it while a server starts."""
    while True:
        port = secrets.choice(range(20_000, 32_000))
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_until(condition, seconds=START_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(0.05)


def clean_environment(**variables):
    """This environment, without the developer's own keys, models and tracing."""
    own = ("AGENTGRAPHS_", "OPENAI_", "TAVILY_", "LANGSMITH_", "LANGCHAIN_", "OTEL_")
    return {name: value for name, value in os.environ.items() if not name.startswith(own)} | {
        name: str(value) for name, value in variables.items()
    }


@contextmanager
def serving(command, is_ready, folder, stop=signal.SIGKILL, **options):
    """Run a server in `folder` until the block ends. Its output is in `process.log`."""
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
        process = subprocess.Popen(
            [*map(str, command)],
            cwd=folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
            **options,
        )
    process.log = Path(log.name)
    try:
        wait_until(lambda: process.poll() is not None or is_ready())
        assert process.poll() is None, process.log.read_text()
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, stop)
        process.wait()


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def langgraph_dev(folder, *flags, **variables):
    """A client of a real `langgraph dev`, which serves `folder` and calls no outside service."""
    from langgraph_sdk import get_sync_client

    port = free_port()
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": 1, "LANGGRAPH_NO_VERSION_CHECK": "true"}
    environment = clean_environment(**variables, **offline)
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", port, *flags]
    with (
        serving(command, lambda: listens(port), folder, env=environment),
        get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None) as client,
    ):
        yield client


def program(name, *places):
    found = shutil.which(name, path=os.pathsep.join([*map(str, places), os.environ["PATH"]]))
    return found or pytest.fail(f"This test needs {name}. `.ci/run` shows how to install it.")


@contextmanager
def postgresql():
    """The URL of an empty database."""
    programs = Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        create = [programs / "initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*create, "-N"], cwd=folder, user=user, check=True, capture_output=True)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        command = [programs / "postgres", "-D", "data", *address, "-k", ""]

        def is_ready():
            return subprocess.call([programs / "pg_isready", "-q", *address]) == 0

        with serving(command, is_ready, folder, signal.SIGQUIT, user=user):
            yield f"postgresql://test@127.0.0.1:{port}/postgres"


@contextmanager
def redis(folder):
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with serving(command, lambda: listens(port), folder):
        yield f"redis://127.0.0.1:{port}/0"
