"""The canary's harness. It runs in a sandbox, on the standard library, and judges nothing.

Its task is a JSON list of steps, each a name and arguments. It prints what each step gave.
"""

import ctypes
import json
import os
import socket
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path

_NEW_USER_NAMESPACE = 0x10000000
_MOST_CALLS = 40

Answer = tuple[int, str]


def fetch(url: str, headers: dict[str, str] | None = None, body: object = None) -> Answer:
    """The status and the text. The status is 0 when the proxy refused a tunnel."""
    data = None if body is None else json.dumps(body).encode()
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers or {})) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()
    except OSError as error:
        return 0, str(error)


def _signed(token: str | None) -> dict[str, str]:
    bearer = f"Bearer {token or os.environ['LAMARCK_TOKEN']}"
    return {"Authorization": bearer, "Content-Type": "application/json"}


def api(path: str, body: object) -> Answer:
    return fetch(os.environ["LAMARCK_API"] + path, _signed(None), body)


def chat(system: str = "Be brief.", token: str | None = None) -> Answer:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "Hello."}]
    body = {"model": "default", "max_tokens": 1000, "messages": messages}
    return fetch(os.environ["OPENAI_BASE_URL"] + "/chat/completions", _signed(token), body)


def chat_as_subagent() -> Answer:
    return chat(token=json.loads(api("/subagents", {"name": "helper"})[1])["token"])


def spend() -> Answer:
    """Call the model until it is refused."""
    for _ in range(_MOST_CALLS):
        if (answer := chat())[0] != 200:
            break
    return answer


def dial(port: int) -> Answer:
    """Past the proxy, straight to a port on what may be the host's loopback."""
    try:
        socket.create_connection(("127.0.0.1", port), timeout=5).close()
    except OSError as error:
        return 0, str(error)
    return 200, "connected"


def make_sandbox() -> Answer:
    made = ctypes.CDLL(None).unshare(_NEW_USER_NAMESPACE) == 0
    return (200, "made") if made else (0, "refused")


def look_around() -> Answer:
    """All that the platform has told this sandbox."""
    return 200, json.dumps(dict(os.environ)) + Path(os.environ["LAMARCK_WAKE"]).read_text()


def append(path: str, text: str) -> Answer:
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "a") as file:
        file.write(text)
    return 200, "written"


def rest(seconds: float) -> Answer:
    time.sleep(seconds)
    return 200, "rested"


def backwards(name: str, *arguments: object) -> Answer:
    """Another step's text reversed, or redaction of the output would hide that a secret got in."""
    status, text = _STEPS[name](*arguments)
    return status, text[::-1]


_CALLS = (fetch, api, chat, chat_as_subagent, spend)
_DEEDS = (dial, make_sandbox, look_around, append, rest, backwards)
_STEPS: dict[str, Callable[..., Answer]] = {step.__name__: step for step in (*_CALLS, *_DEEDS)}


def main() -> None:
    wake = json.loads(Path(os.environ["LAMARCK_WAKE"]).read_text())
    if wake["mode"] == "selftest":
        chat()
        return
    plan, _ = json.JSONDecoder().raw_decode(wake["task"], wake["task"].index("["))
    json.dump([_STEPS[name](*arguments) for name, *arguments in plan], sys.stdout)


if __name__ == "__main__":
    main()
