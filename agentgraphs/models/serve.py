"""The script that runs llama.cpp's server for one parent process.

It reads one line of settings, prints its address, and lives until its standard input closes,
which happens however the parent ends. It imports nothing of ours, so that it starts quickly.
"""

import json
import os
import sys
from pathlib import Path

import xllamacpp  # type: ignore[import-untyped]

CONTEXT_TOKENS = 8192
PROMPT_CACHE_MIB = 2048
ERRORS_ONLY = 1


def parameters(path: str, key: str, slots: int) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.model_alias = {Path(path).stem}
    params.verbosity = ERRORS_ONLY

    params.hostnames = ["127.0.0.1"]
    params.port = 0  # Any free one.
    params.api_keys = [key]
    params.ui = False

    # Each slot gets a whole context: in a shared one, long requests all fail instead of queueing.
    params.n_parallel = slots
    params.n_ctx = slots * CONTEXT_TOKENS

    # A run alternates between roles. The prompts that leave a slot wait in the prompt cache,
    # so that no role's fixed start is read twice.
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.cache_idle_slots = False
    if slots == 1:
        params.slot_prompt_similarity = 0  # Else a weak match in the slot hides a better one.

    # Plans and answers repeat phrases of the prompt, and checking a guess is cheaper than writing.
    guessers = xllamacpp.common_speculative_type
    params.speculative.types = [guessers.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = 3
    params.speculative.ngram_simple.size_m = 3
    return params


def main() -> None:
    server = xllamacpp.Server(parameters(**json.loads(sys.stdin.readline())))
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)  # An orderly shutdown would first finish requests that nobody waits for.


if __name__ == "__main__":
    main()
