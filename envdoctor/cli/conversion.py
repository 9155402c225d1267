"""Converts the usual values of a command line itself.

Recent typers import pydantic to convert any value, even an absent one, and that is a quarter of a pre-flight's time.
What is not plainly right is left to typer, which words the error.
"""

import functools
from collections.abc import Callable
from enum import EnumMeta
from typing import Any, get_args, get_type_hints

Process = Callable[[Any, Any], Any]


def shorten(parameters: list[Any], function: object) -> None:
    """`function` is the command's own, whose annotations give the types."""
    hints = get_type_hints(function)
    for parameter in parameters:
        if hasattr(parameter, "get_runtime_param"):  # older typers are quick, and convert in two steps
            kind = _item_type(hints.get(parameter.name))
            parameter.process_value = functools.partial(_process, parameter, kind, parameter.process_value)


def _item_type(annotation: Any) -> Any:
    """str for `list[str] | None`."""
    return _item_type(arguments[0]) if (arguments := get_args(annotation)) else annotation


def _process(parameter: Any, kind: Any, by_typer: Process, context: Any, value: Any) -> Any:
    try:
        converted = _converted(kind, value)
    except ValueError:
        return by_typer(context, value)
    if parameter.required and converted in (None, []):
        return by_typer(context, value)
    return parameter.callback(context, parameter, converted) if parameter.callback else converted


def _converted(kind: Any, value: Any) -> Any:
    if value is None or type(value) is kind:
        return value
    if isinstance(value, list | tuple):
        return [_converted(kind, each) for each in value]
    if isinstance(value, str) and (kind in (int, float) or isinstance(kind, EnumMeta)):
        return kind(value)
    raise ValueError(value)
