"""Real processes, forked from one that has made the slow imports."""

import multiprocessing

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["pytest", "langchain.agents", "tests.durability.victim", "tests.durability.bank"]
)


def exit_code_of(function, *args):
    """None if the process hangs. As any other, it waits for its threads before it exits."""
    return _exit_codes([_context.Process(target=function, args=args)])[0]


def exit_codes_of_two(function, *args):
    """Run it twice at once. Each is also given its number, and a barrier that they share."""
    both = _context.Barrier(2)
    return _exit_codes([_context.Process(target=function, args=(*args, n, both)) for n in (0, 1)])


def _exit_codes(processes):
    try:
        for process in processes:
            process.start()
        for process in processes:
            process.join(45)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()
