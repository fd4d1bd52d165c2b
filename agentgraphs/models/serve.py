"""The script that runs llama.cpp's server for one parent process.

It reads one line of settings, prints its address, and lives until its standard input closes,
which happens however the parent ends. It imports nothing of ours, so that it starts quickly.
"""

import json
import os
import sys
from pathlib import Path

import xllamacpp  # type: ignore[import-untyped]

ERRORS_ONLY = 1


def parameters(path: str, key: str, context_tokens: int) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.model_alias = {Path(path).stem}
    params.n_ctx = context_tokens
    params.verbosity = ERRORS_ONLY

    params.hostnames = ["127.0.0.1"]
    params.port = 0  # Any free one.
    params.api_keys = [key]
    params.ui = False

    params.slot_prompt_similarity = 0
    params.cache_ram_mib = 2048

    # Plans and answers repeat phrases of the prompt, and checking a guess is cheaper than writing.
    params.speculative.types = [
        xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE
    ]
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
