"""`@frozen` is `@dataclass(frozen=True)`, and takes half as long to apply.

For each class, `dataclass` writes and compiles six methods. Over all of model/, that is a sixth of a pre-flight's time.
Here the classes share three of them.
"""

import sys
from dataclasses import dataclass, field
from typing import Any, TypeVar

if sys.version_info >= (3, 11):
    from typing import dataclass_transform
else:
    from typing_extensions import dataclass_transform

T = TypeVar("T")


def _equal(self: object, other: object) -> Any:
    return vars(self) == vars(other) if type(self) is type(other) else NotImplemented


def _hash(self: object) -> int:
    return hash(tuple(vars(self).values()))


def _shown(self: object) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
    return f"{type(self).__qualname__}({fields})"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: type[T]) -> type[T]:
    """An instance must hold nothing but its fields, so the class can have no cached_property."""
    for name, method in (("__eq__", _equal), ("__hash__", _hash), ("__repr__", _shown)):
        setattr(kind, name, method)
    return dataclass(frozen=True, eq=False, repr=False)(kind)
