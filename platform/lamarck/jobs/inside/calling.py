"""Takes one order on standard input, and writes one JSON reply.

`call` runs a function on given arguments. `record` runs a job's tests on its reference, noting
each call. `replay` runs those tests on results that were gathered in another sandbox.
"""

import builtins
import json
import os
import sys

import plain  # type: ignore[import-not-found]  # Beside it, in a sandbox.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load(source: str, filename: str) -> "dict[str, Any]":
    module = sys.modules[filename] = type(sys)(filename)
    exec(compile(source, filename, "exec"), vars(module))
    return vars(module)


def builtin_name(error: BaseException) -> str:
    return next(each.__name__ for each in type(error).__mro__ if each.__module__ == "builtins")


def result_of(function: "Any", call: "Any") -> "dict[str, Any]":
    args, keywords = plain.decode(call)
    try:
        value = function(*args, **keywords)
    except Exception as error:
        return {"raises": builtin_name(error)}
    return {"returns": plain.encode(value)}


def run_tests(order: "Any", answer: "Any") -> None:
    import random

    def stand_in(*args: object, **keywords: object) -> object:
        # Tests that draw their inputs must draw the same ones, whatever the function draws.
        state = random.getstate()
        result = answer(plain.encode([list(args), keywords]))
        random.setstate(state)
        if "raises" in result:
            raise getattr(builtins, result["raises"])
        return plain.decode(result["returns"])

    random.seed(0)
    names = load(order["preamble"], "tests")
    names[order["name"]] = stand_in
    exec(compile(order["tests"], "tests", "exec"), names)
    if order["name"] != "check" and "def check(" in order["tests"]:
        names["check"](stand_in)


def call(order: "Any") -> object:
    function = load(order["source"], "solution")[order["name"]]
    return {"results": [result_of(function, each) for each in order["calls"]]}


def record(order: "Any") -> object:
    function = load(order["source"], "solution")[order["name"]]
    calls, results = [], []

    def noted(call: object) -> object:
        calls.append(call)
        results.append(result_of(function, call))
        return results[-1]

    run_tests(order, noted)
    return {"calls": calls, "results": results}


def replay(order: "Any") -> object:
    waiting: dict[str, list[object]] = {}
    for each, result in zip(order["calls"][::-1], order["results"][::-1], strict=True):
        waiting.setdefault(repr(each), []).append(result)
    run_tests(order, lambda call: waiting[repr(call)].pop())
    return {"results": []}


def main() -> None:
    order = json.load(sys.stdin)
    reply = os.fdopen(os.dup(1), "w")
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    try:
        done = {"call": call, "record": record, "replay": replay}[order["do"]](order)
    except plain.NotPlain as error:
        done = {"error": "NotPlain", "detail": str(error)}
    except BaseException as error:
        done = {"error": builtin_name(error), "detail": str(error)[:500]}
    reply.write(json.dumps(done))
    reply.close()
    os._exit(0)


if __name__ == "__main__":
    main()
