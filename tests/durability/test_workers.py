"""A program's sandbox workers, and Ctrl-C, in real processes."""

import os
import signal
import threading
import time
from contextlib import suppress

import psutil
import pytest

from agentgraphs import ConfigError, declare
from tests.durability.processes import exit_code_of
from tests.durability.test_stopping import listen_for_ctrl_c
from tests.program.shop import Shop


def end_in_mid_program(how, listing):
    def leave():
        listing.write_text(" ".join(str(child.pid) for child in psutil.Process().children()))
        if how != "exit":
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGKILL]).start()

    rest = {"exit": "answer(1)", "idle": "import time\ntime.sleep(20)", "busy": "while True: pass"}
    Shop().run(f"leave()\n{rest[how]}", tools=[leave])


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != "zombie"
    return False


@pytest.mark.parametrize("how", ["exit", "idle", pytest.param("busy", marks=pytest.mark.server)])
def test_workers_end_with_their_process(tmp_path, how):
    """One that is computing ends at its limit on time."""
    listing = tmp_path / "workers"
    assert exit_code_of(end_in_mid_program, how, listing) == (0 if how == "exit" else -9)
    workers, deadline = [*map(int, listing.read_text().split())], time.monotonic() + 60
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert workers and not any(map(is_running, workers))


def run_around_a_fork():
    def works():
        return Shop().run("answer([look(key) for key in 'ab'])")["answer"] == '["A", "B"]'

    assert works()
    if not (child := os.fork()):
        signal.alarm(30)
        try:
            works()
        except ConfigError as error:
            os._exit("forked" not in str(error))
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0 and works()


def test_a_forked_process_is_told_why_it_cannot_run_programs():
    assert exit_code_of(run_around_a_fork) == 0


def press_ctrl_c(is_async, read_only):
    listen_for_ctrl_c()
    released = threading.Event()

    def press():
        if not released.is_set():
            os.killpg(0, signal.SIGINT)  # As a terminal does: the workers get it too.
            released.wait()

    os.setpgid(0, 0)
    shop = Shop(is_async)
    with pytest.raises(KeyboardInterrupt):
        tools = [declare(press, safe_to_repeat=True)]
        shop.run("pay('a')\npress()\nanswer(pay('b'))", tools=tools, read_only=read_only)
    released.set()
    time.sleep(0.1)
    assert shop.paid == ["a"]
    assert (shop.invoke(None)["answer"], shop.paid) == ("paid b", ["a", "b"])


@pytest.mark.slow
@pytest.mark.parametrize("read_only", [["look"], ["press"]], ids=["writing", "reading"])
@pytest.mark.parametrize("is_async", [False, True])
def test_ctrl_c_starts_no_further_call_and_the_thread_resumes(is_async, read_only):
    assert exit_code_of(press_ctrl_c, is_async, read_only) == 0
