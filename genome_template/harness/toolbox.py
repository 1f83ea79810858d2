"""Every public function in tools/*.py is a tool.

Files are parsed, not imported, until a tool is called: an unused tool costs no start-up time, and
one with a missing library breaks only itself. A file with `NEEDS = "NAME"` is left out wherever
that environment variable is not set.
"""

import ast
import json
import os
from collections.abc import Coroutine
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from session import Session
from text import log, running_code
from wake import Json

JSON_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


class Tool(NamedTuple):
    name: str
    module: str
    description: str
    parameters: dict[str, Json]
    required: list[str]
    takes_session: bool

    def definition(self) -> Json:
        schema = {"type": "object", "properties": self.parameters, "required": self.required}
        function = {"name": self.name, "description": self.description, "parameters": schema}
        return {"type": "function", "function": function}


class Result(NamedTuple):
    text: str
    failed: bool = False


@cache
def tools() -> dict[str, Tool]:
    found = {}
    for path in sorted((running_code() / "tools").glob("[!_]*.py")):
        try:
            body = ast.parse(path.read_bytes()).body
        except (SyntaxError, ValueError) as error:
            log(f"Skipping {path.name}: {error}")
            continue
        for node in body:
            match node:
                case ast.Assign([ast.Name("NEEDS")], ast.Constant(name)) if name not in os.environ:
                    break
                case ast.FunctionDef() | ast.AsyncFunctionDef() if node.name[0] != "_":
                    found[node.name] = describe(node, f"tools.{path.stem}")
    return found


def describe(function: ast.FunctionDef | ast.AsyncFunctionDef, module: str) -> Tool:
    args = function.args
    required = args.args[: len(args.args) - len(args.defaults)]
    required += [arg for arg, to in zip(args.kwonlyargs, args.kw_defaults, strict=True) if not to]
    parameters = {arg.arg: schema_of(arg.annotation) for arg in args.args + args.kwonlyargs}
    takes_session = parameters.pop("session", None) is not None
    description = " ".join((ast.get_docstring(function) or function.name).split())
    names = [arg.arg for arg in required if arg.arg in parameters]
    return Tool(function.name, module, description, parameters, names, takes_session)


def schema_of(annotation: ast.expr | None) -> Json:
    match annotation:
        case ast.Name(id=name) if name in JSON_TYPES:
            return {"type": JSON_TYPES[name]}
        case ast.Name(id="Json" | "dict") | ast.Subscript(value=ast.Name(id="dict")):
            return {"type": "object"}
        case ast.Name(id="list"):
            return {"type": "array", "items": {}}
        case ast.Subscript(value=ast.Name(id="list"), slice=item):
            return {"type": "array", "items": schema_of(item)}
        case ast.Subscript(value=ast.Name(id="Literal"), slice=ast.Tuple(elts=choices)):
            values = [each.value for each in choices if isinstance(each, ast.Constant)]
            words = all(isinstance(value, str) for value in values)
            return {"type": "string", "enum": values} if words else {"enum": values}
        case ast.BinOp(left=kind, right=ast.Constant(value=None)):
            return schema_of(kind)
    return {}


def call_tool(session: Session, name: str, arguments: Any, via: str = "loop") -> Result:
    """Run a tool and report it. Whatever goes wrong comes back as text for the model."""
    if mistake := find_mistake(name, arguments):
        return Result(f"Error: {mistake}", failed=True)
    tool = tools()[name]
    given = {key: value for key, value in arguments.items() if value is not None}
    try:
        function = getattr(import_module(tool.module), name)
        value = function(**given, session=session) if tool.takes_session else function(**given)
        if isinstance(value, Coroutine):
            value = import_module("asyncio").run(value)
        result = Result(value if isinstance(value, str) else json.dumps(value, default=str))
    except ModuleNotFoundError as error:
        advice = "Add its package to bootstrap/requirements.txt to have it at your next wake."
        result = Result(f"Error: {error}. {advice}", failed=True)
    except (Exception, SystemExit) as error:
        while isinstance(error, ExceptionGroup):  # its own message says nothing
            error = error.exceptions[0]
        result = Result(f"Error: {type(error).__name__}: {error}", failed=True)
    session.report(name, given, result.text, via)
    return result


def find_mistake(name: str, arguments: Any) -> str | None:
    if not (tool := tools().get(name)):
        return f"there is no tool named {name!r}. The tools are: {', '.join(tools())}."
    if not isinstance(arguments, dict):
        return "the arguments must be one valid JSON object."
    given = {key: value for key, value in arguments.items() if value is not None}
    if given.keys() - tool.parameters.keys() or set(tool.required) - given.keys():
        return f"{name} takes {list(tool.parameters)}, and needs {tool.required}."
    for key, value in given.items():
        schema = tool.parameters[key]
        if value not in schema.get("enum", [value]):
            return f"{key} must be one of {schema['enum']}."
        if not isinstance(value, PYTHON_TYPES.get(schema.get("type", ""), object)):
            return f"{key} must be of type {schema['type']}."
    return None
