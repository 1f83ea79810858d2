"""A small real model, served on loopback with no API key.

`python -m lamarck.demo.local_model` serves it until interrupted.
"""

import os
import select
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from lamarck_ledger.errors import LamarckError

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = "SmolLM2-135M-Instruct"
CONTEXT_TOKENS = 4096
_SLOTS = 4
_START_SECONDS = 120
_DEMO_EXTRA = ("gguf", "huggingface_hub", "numpy", "xllamacpp")


class NoLocalModel(LamarckError):
    """The local model could not be fetched or started."""


@dataclass(frozen=True)
class LocalModel:
    base_url: str
    """Ends in /v1, as OpenAI clients expect."""
    name: str
    context_tokens: int


@contextmanager
def local_model(*, threads: int | None = None) -> Iterator[LocalModel]:
    """Serve the model from a child process, fetching it first if this is its first use."""
    if missing := [module for module in _DEMO_EXTRA if find_spec(module) is None]:
        raise NoLocalModel(
            f"The local model needs the demo extra ({', '.join(missing)} not found). "
            "In Lamarck's checkout, run scripts/setup or: pip install '.[demo]'"
        )
    path = model_file()
    sizes = (CONTEXT_TOKENS, _SLOTS, threads or _default_threads())
    command = [sys.executable, "-P", "-m", "lamarck.demo.model_server", str(path), NAME]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [*command, *map(str, sizes)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,  # Ctrl-C is for the parent, which may have calls to finish.
        ) as child,
    ):
        try:
            address = _announced_address(child)
            if not address:
                log.seek(0)
                cause = log.read().strip().rpartition("\n")[2] or "it gave no reason"
                raise NoLocalModel(
                    f"The local model did not start: {cause}. "
                    f"If {path} is damaged, delete it and it will be made again."
                )
            yield LocalModel(f"{address}/v1", NAME, CONTEXT_TOKENS)
        finally:
            child.kill()


def model_file() -> Path:
    """The model's GGUF file in the user's cache folder, made on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lamarck"
    path = cache / f"{NAME}-Q8_0.gguf"
    if path.exists():
        return path

    from lamarck.demo.gguf_conversion import CHECKPOINT_FILES, convert

    checkpoint = _download(CHECKPOINT_FILES)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as staging:
            staged = Path(staging) / path.name
            convert(checkpoint, staged)
            with staged.open("rb") as written:
                os.fsync(written.fileno())
            staged.replace(path)
    except (OSError, ValueError) as error:
        raise NoLocalModel(f"Could not convert {checkpoint} to {path}: {error}") from error
    return path


def _download(files: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download

    print(f"Fetching {REPOSITORY} (270 MB, once).", file=sys.stderr)
    try:
        # The model is public, so a token that happens to be on this machine is not sent.
        return Path(snapshot_download(REPOSITORY, allow_patterns=list(files), token=False))
    except Exception as error:  # The hub's, its HTTP client's and the disk's share no base.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise NoLocalModel(
            f"Could not download {REPOSITORY} from Hugging Face: {cause}. "
            "Try again, or run the demo on another model with --model."
        ) from error


def _default_threads() -> int:
    # llama.cpp's threads wait for one another, so one that shares a core with a sandbox stalls
    # them all. A model this small gains nothing past four.
    return max(1, min(4, (os.cpu_count() or 1) // 2))


def _announced_address(child: subprocess.Popen[str]) -> str:
    """Empty when the child died or hung before it was ready."""
    if child.stdout and select.select([child.stdout], [], [], _START_SECONDS)[0]:
        return child.stdout.readline().strip()
    return ""


def main() -> None:
    try:
        with suppress(KeyboardInterrupt), local_model() as model:
            print(f"{model.base_url} serves {model.name}. Ctrl-C ends it.", flush=True)
            threading.Event().wait()
    except NoLocalModel as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
