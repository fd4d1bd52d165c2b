"""Real processes, forked from one that has made the slow imports."""

import multiprocessing

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["pytest", "tests.durability.victim"])


def exit_code_of(function, *args):
    """None if the process hangs. As any other, it waits for its threads before it exits."""
    process = _context.Process(target=function, args=args)
    process.start()
    try:
        process.join(45)
        return process.exitcode
    finally:
        process.kill()
