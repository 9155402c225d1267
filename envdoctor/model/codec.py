"""Dataclasses to and from JSON values, and their JSON Schema. All three follow the type annotations."""

import dataclasses
import functools
import json
import types
from collections.abc import Callable
from typing import Any, Literal, NewType, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")
Loader = Callable[[Any], Any]
_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def dumps(value: object, compact: bool = False) -> str:
    if compact:
        return json.dumps(value, default=vars, separators=(",", ":"))
    return json.dumps(value, default=vars, indent=2)


def load(kind: type[T], value: object, strict: bool = False) -> T:
    """Raises TypeError where the value does not fit. Keys that a class lacks are dropped, unless `strict`."""
    return cast(T, _loader(cast(Any, kind), strict)(value))


def _expect(value: Any, fits: bool, wanted: object) -> Any:
    if not fits:
        raise TypeError(f"expected {wanted}, found {str(value)[:40]!r}")
    return value


def _object(value: Any) -> Any:
    return _expect(value, type(value) is dict, "an object")


def _list(value: Any) -> Any:
    return _expect(value, type(value) is list, "a list")


@functools.cache
def _loader(kind: Any, strict: bool) -> Loader:
    origin, args = get_origin(kind), get_args(kind)
    if isinstance(kind, NewType):
        return _loader(kind.__supertype__, strict)
    if dataclasses.is_dataclass(kind):
        return _dataclass_loader(kind, strict)
    if hasattr(kind, "_fields"):  # a named tuple, which JSON holds as a list
        parts = [_loader(part, strict) for part in get_type_hints(kind).values()]
        return lambda value: kind(*(part(item) for part, item in zip(parts, _list(value), strict=True)))
    if origin is Literal:
        return lambda value: _expect(value, value in args, args)
    if origin in (Union, types.UnionType):
        return _union_loader(args, strict)
    if origin in (tuple, list):
        each = _loader(args[0], strict)
        return lambda value: origin(map(each, _list(value)))
    if origin is dict:
        each = _loader(args[1], strict)
        return lambda value: {key: each(item) for key, item in _object(value).items()}
    accepted = (int, float) if kind is float else (kind,)
    return lambda value: value if type(value) in accepted else _expect(value, False, _PLAIN[kind])


def _dataclass_loader(kind: Any, strict: bool) -> Loader:
    fields = {field.name: _loader(cast(Any, field.type), strict) for field in dataclasses.fields(kind)}

    def load_fields(value: Any) -> Any:
        if strict and (unknown := _object(value).keys() - fields.keys()):
            raise TypeError(f"{kind.__name__} has no key {min(unknown)!r}")
        return kind(**{name: fields[name](item) for name, item in _object(value).items() if name in fields})

    return load_fields


def _union_loader(members: tuple[Any, ...], strict: bool) -> Loader:
    """For `X | None`, and for a union of dataclasses that differ in their field `kind`."""
    if type(None) in members:
        present = _loader(members[0], strict)
        return lambda value: None if value is None else present(value)
    by_kind = {member.kind: _loader(member, strict) for member in members}

    def load_member(value: Any) -> Any:
        kind = str(_object(value).get("kind"))
        return by_kind[_expect(kind, kind in by_kind, "a known kind")](value)

    return load_member


def map_text(value: T, change: Callable[[str, str], str], key: str = "") -> T:
    """A copy with `change(field name, text)` applied to every string."""
    if isinstance(value, str):
        return cast(T, change(key, value))
    if isinstance(value, tuple):
        return cast(T, tuple(map_text(item, change, key) for item in value))
    if isinstance(value, dict):
        return cast(T, {change("key", name): map_text(item, change, key) for name, item in value.items()})
    if dataclasses.is_dataclass(value):
        changed = {name: map_text(item, change, name) for name, item in vars(value).items()}
        return cast(T, cast(Any, type(value))(**changed))
    return value


def _is_required(field: "dataclasses.Field[Any]") -> bool:
    """A field with a default may be newer than a saved report, which must stay valid."""
    return field.name in ("schema", "kind") or field.default is field.default_factory is dataclasses.MISSING


def schema(root: type) -> dict[str, Any]:
    definitions: dict[str, Any] = {}

    def describe(kind: Any) -> dict[str, Any]:
        origin, args = get_origin(kind), get_args(kind)
        if isinstance(kind, NewType):
            return describe(kind.__supertype__)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            definitions[kind.__name__] = {
                "description": kind.__doc__,
                "type": "object",
                "properties": {field.name: describe(field.type) for field in dataclasses.fields(kind)},
                "required": [field.name for field in dataclasses.fields(kind) if _is_required(field)],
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
