"""Calls the functions of a suite's Python files, one request a line."""

import importlib.util
import json
import os
import sys
from collections.abc import Awaitable, Callable
from functools import cache
from types import ModuleType
from typing import Any


@cache
def load(path: str) -> ModuleType:
    sys.path.insert(0, os.path.dirname(path))
    name = os.path.splitext(os.path.basename(path))[0]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot load {path}")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


@cache
def event_loop() -> Any:
    """One loop for all calls, since clients that a module keeps are bound to it."""
    import asyncio

    return asyncio.new_event_loop()


def function_of(request: dict[str, Any]) -> Callable[..., Any]:
    target: Any
    if "source" in request:
        names: dict[str, Any] = {"json": json}
        exec(request["source"], names)
        target = names["main"]
    else:
        target = load(request["file"])
        for name in request["function"].split("."):
            target = getattr(target, name)
    function: Callable[..., Any] = target
    return function


def plain(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else vars(value)


def answer(request: dict[str, Any]) -> str:
    try:
        result = function_of(request)(*request["arguments"])
        if isinstance(result, Awaitable):
            result = event_loop().run_until_complete(result)
        return json.dumps({"id": request["id"], "result": result}, default=plain, allow_nan=False)
    except BaseException as error:
        while getattr(error, "exceptions", None):
            error = error.exceptions[0]  # type: ignore[attr-defined]
        return json.dumps({"id": request["id"], "error": f"{type(error).__name__}: {error}"})


def main() -> None:
    # What the user's code prints or reads must not mix with the requests.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    for line in requests:
        print(answer(json.loads(line)), file=replies, flush=True)


main()
