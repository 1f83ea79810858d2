"""Runs the agent in this folder on one task, and prints its answer. Standard library only.

Its model calls go through a relay here, which does what the colony's gateway did when the agent was
measured: it names the real model, adds the key, and puts the constitution first.
"""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# Where each protocol keeps its system text, other than among the messages.
SYSTEM_FIELDS = {"/v1/responses": "instructions", "/v1/messages": "system"}


class Relay(ThreadingHTTPServer):
    def __init__(self, base_url: str, key: str, model: str, constitution: str) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.base_url, self.key = base_url.rstrip("/"), key
        self.model, self.constitution = model, constitution
        self.token = secrets.token_hex(20)
        self.answer: str | None = None

    def prepared(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        if path == "/v1/chat/completions":
            messages = body["messages"]
            if not messages or messages[0]["role"] not in ("system", "developer"):
                messages.insert(0, {"role": "system", "content": ""})
            messages[0]["content"] = self.led(messages[0]["content"])
        elif field := SYSTEM_FIELDS.get(path):
            body[field] = self.led(body.get(field))
        return body | {"model": self.model}

    def led(self, system: str | list[Any] | None) -> str | list[Any]:
        if isinstance(system, list):
            return [{"type": "text", "text": self.constitution}, *system]
        return f"{self.constitution}\n\n{system}" if system else self.constitution


class Handler(BaseHTTPRequestHandler):
    server: Relay

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.reply(200, {} if self.path == "/scoreboard" else [])

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("content-length", 0))) or b"{}"
        path, token = self.path.partition("?")[0], self.server.token
        if token not in self.headers.get("authorization", "") + self.headers.get("x-api-key", ""):
            self.reply(401, {"error": {"message": "This is not the run's token."}})
        elif path.startswith("/v1/"):
            self.forward(path, self.server.prepared(path, json.loads(data)))
        elif path == "/submit" and self.server.answer is not None:
            self.reply(409, {"error": {"message": "This job was already handed in."}})
        elif path == "/submit":
            answer = json.loads(data)["answer"]
            self.server.answer = answer if isinstance(answer, str) else json.dumps(answer)
            self.reply(202, {"accepted": True})
        else:
            self.reply(200 if path == "/subagents" else 202, {"token": token})

    def forward(self, path: str, body: dict[str, Any]) -> None:
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.server.key}"}
        if path.startswith("/v1/messages"):
            headers |= {"x-api-key": self.server.key, "anthropic-version": "2023-06-01"}
        url = self.server.base_url + path.removeprefix("/v1")
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        try:
            response = urllib.request.urlopen(request, timeout=900)
        except urllib.error.HTTPError as refusal:
            response = refusal
        except OSError as error:
            self.reply(502, {"error": {"message": f"{url} cannot be reached: {error}"}})
            return
        with response:
            self.send_response(response.status)
            self.send_header("Content-Type", response.headers.get("Content-Type", ""))
            self.end_headers()
            while chunk := response.read1(65536):
                self.wfile.write(chunk)

    def reply(self, status: int, body: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def run(manifest: dict[str, Any], relay: Relay, task: str, folder: Path) -> tuple[int, str]:
    """In a copy, so that this folder stays the version that was measured."""
    genome, wake = shutil.copytree(HERE, folder / "genome"), folder / "wake.json"
    job = {"id": "task", "bounty": "0"}
    wake.write_text(json.dumps(manifest["wake"] | {"task": task, "job": job}))
    url = f"http://127.0.0.1:{relay.server_address[1]}"
    variables = {
        **os.environ,
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "LAMARCK_TOKEN"), relay.token),
        "OPENAI_BASE_URL": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "LAMARCK_API": url,
        "LAMARCK_WAKE": str(wake),
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    done = subprocess.run(
        ["sh", "-c", manifest["entrypoint"]],
        cwd=genome,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        check=False,
    )
    printed = done.stdout.decode(errors="replace").rstrip("\n")
    return done.returncode, printed if relay.answer is None else relay.answer


def main() -> int:
    manifest = json.loads((HERE / "export.json").read_bytes())
    parser = argparse.ArgumentParser(description=f"Runs {manifest['name']} on one task.")
    parser.add_argument("task", nargs="?", help="read from standard input when left out")
    parser.add_argument("--model", default=manifest["model"], help="default: %(default)s")
    parser.add_argument("--base-url", help="default: OPENAI_BASE_URL, with OPENAI_API_KEY")
    parser.add_argument("--key-env", help="the variable that holds the endpoint's key")
    given = parser.parse_args()
    if given.key_env and not os.environ.get(given.key_env):
        parser.error("--key-env must name an environment variable that is set to the key")
    # OPENAI_API_KEY belongs to the address beside it, and goes to another only when it is named.
    if given.base_url is None:
        given.base_url = os.environ.get("OPENAI_BASE_URL")
        given.key_env = given.key_env or "OPENAI_API_KEY"
    if not (given.base_url or "").startswith(("http://", "https://")):
        parser.error("give --base-url or OPENAI_BASE_URL, such as http://127.0.0.1:8080/v1")
    key = os.environ.pop(given.key_env or "", "none")
    relay = Relay(given.base_url, key, given.model, manifest["constitution"])
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        status, answer = run(manifest, relay, given.task or sys.stdin.read(), Path(folder))
    print(answer)
    return status or int(not answer)


if __name__ == "__main__":
    sys.exit(main())
