"""The child process that serves a GGUF file. It prints its address, then lives as long as stdin."""

import os
import sys

import xllamacpp

_ERRORS_ONLY = 1


def serve(path: str, name: str, context_tokens: int, slots: int, threads: int) -> None:
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.model_alias = {name}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _ERRORS_ONLY
    params.n_parallel = slots
    params.n_ctx = context_tokens * slots
    params.cache_ram_mib = 512
    # All prompts open with the constitution. At the default similarity they would all take the
    # same slot and evict one another's prefix.
    params.slot_prompt_similarity = 0.9
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads = threads
        cpu.poll = 0  # Spinning while idle would take the cores from the sandboxes.

    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    # The kernel closes the pipe however the parent ends, SIGKILL included.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
