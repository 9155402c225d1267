"""Dataclasses to and from JSON values, and their JSON Schema. All three follow the type annotations."""

import dataclasses
import functools
import json
import types
from collections.abc import Callable
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

T = TypeVar("T")
_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def dumps(value: object, compact: bool = False) -> str:
    return (
        json.dumps(value, default=vars, separators=(",", ":")) if compact else json.dumps(value, default=vars, indent=2)
    )


def load(kind: type[T], value: object) -> T:
    """Raises TypeError where the value does not fit. Keys that the class lacks are dropped."""
    return cast(T, _loader(cast(Any, kind))(value))


def _expect(value: Any, fits: bool, wanted: object) -> Any:
    if not fits:
        raise TypeError(f"expected {wanted}, found {str(value)[:40]!r}")
    return value


@functools.cache
def _loader(kind: Any) -> Callable[[Any], Any]:
    origin, args = get_origin(kind), get_args(kind)
    if dataclasses.is_dataclass(kind):
        make = cast(Any, kind)
        fields = {field.name: _loader(cast(Any, field.type)) for field in dataclasses.fields(kind)}
        return lambda value: make(
            **{
                name: fields[name](item)
                for name, item in _expect(value, type(value) is dict, "an object").items()
                if name in fields
            }
        )
    if origin is Literal:
        return lambda value: _expect(value, value in args, args)
    if origin in (Union, types.UnionType):
        present = _loader(args[0])
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        each = _loader(args[0])
        return lambda value: tuple(map(each, _expect(value, type(value) is list, "a list")))
    if origin is dict:
        each = _loader(args[1])
        return lambda value: {k: each(v) for k, v in _expect(value, type(value) is dict, "an object").items()}
    accepted = (int, float) if kind is float else (kind,)
    return lambda value: value if type(value) in accepted else _expect(value, False, _PLAIN[kind])


def map_text(value: T, change: Callable[[str, str], str], key: str = "") -> T:
    """A copy with `change(field name, text)` applied to every string."""
    if isinstance(value, str):
        return cast(T, change(key, value))
    if isinstance(value, tuple):
        return cast(T, tuple(map_text(item, change, key) for item in value))
    if isinstance(value, dict):
        return cast(T, {change("key", name): map_text(item, change, key) for name, item in value.items()})
    if dataclasses.is_dataclass(value):
        return cast(
            T, cast(Any, type(value))(**{name: map_text(item, change, name) for name, item in vars(value).items()})
        )
    return value


def schema(root: type) -> dict[str, Any]:
    definitions: dict[str, Any] = {}

    def describe(kind: Any) -> dict[str, Any]:
        origin, args = get_origin(kind), get_args(kind)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            properties = {field.name: describe(field.type) for field in dataclasses.fields(kind)}
            definitions[kind.__name__] = {
                "description": kind.__doc__,
                "type": "object",
                "properties": properties,
                "required": list(properties),
            }
            return {"$ref": f"#/$defs/{kind.__name__}"}
        if origin is Literal:
            return {"enum": list(args)}
        if origin in (Union, types.UnionType):
            return {"anyOf": [describe(arg) for arg in args]}
        if origin is tuple:
            return {"type": "array", "items": describe(args[0])}
        if origin is dict:
            return {"type": "object", "additionalProperties": describe(args[1])}
        return {"type": _PLAIN[kind]}

    describe(root)
    top = definitions.pop(root.__name__)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "$defs": definitions}
