"""The script's side of scripting.py: each tool becomes a function that asks the harness."""

import json
import os
import runpy
import socket
import sys
import threading
from collections.abc import Callable


class ToolError(Exception):
    """The tool failed."""


def main() -> None:
    _, descriptor, parameters, *sys.argv = sys.argv
    os.set_inheritable(int(descriptor), False)
    link = socket.socket(fileno=int(descriptor)).makefile("rwb")
    lock = threading.Lock()

    def function(name: str, order: list[str]) -> Callable[..., str]:
        def call(*values: object, **named: object) -> str:
            arguments = dict(zip(order[: len(values)], values, strict=True), **named)
            with lock:
                link.write(json.dumps([name, arguments], default=str).encode() + b"\n")
                link.flush()
                text, failed = json.loads(link.readline())
            if failed:
                raise ToolError(text)
            return str(text)

        return call

    functions = {name: function(name, order) for name, order in json.loads(parameters).items()}
    sys.path.append(os.path.dirname(sys.argv[0]))
    runpy.run_path(sys.argv[0], {**functions, "ToolError": ToolError}, "__main__")


if __name__ == "__main__":
    main()
