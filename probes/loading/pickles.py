"""Unpickles a stranger's file without importing or calling anything that it names.

Every class and function in the file becomes an inert placeholder that only records what it was given. rebuild.py then
makes tensors, containers and plain objects from those records, with code of our own.
"""

from __future__ import annotations

import functools
import pickle
from typing import IO, Any, Dict, NamedTuple

from .errors import Refused


class Placeholder:
    """Stands for an instance of a class, or for the result of a function. Its own class bears that one's name."""

    module = ""  # where the file says that the class or function is from
    args: tuple[Any, ...]
    state: Any
    entries: list[tuple[Any, Any]]
    items: list[Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        self.args, self.state, self.entries, self.items = args, None, [], []
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries.append((key, value))

    def append(self, item: Any) -> None:
        self.items.append(item)

    def __call__(self, *args: Any) -> Any:  # an object may be made by calling another
        return _placeholder_class("", "object")(*args)


class StorageKey(NamedTuple):
    """Stands for a tensor's data in a torch file."""

    kind: Any
    key: str


@functools.lru_cache(maxsize=4096)
def _placeholder_class(module: str, name: str) -> type:
    return type(name, (Placeholder,), {"module": module})


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")  # as NumPy asks for files from Python 2
        self.keys: dict[str, StorageKey] = {}
        self.has_placeholders = False

    def find_class(self, module: str, name: str) -> Any:
        if module.endswith("joblib.numpy_pickle"):  # it writes each array's bytes into the middle of the pickle
            raise Refused("it holds arrays in joblib's format; save it with pickle or NumPy")
        self.has_placeholders = True
        return _placeholder_class(module, name)

    def persistent_load(self, saved: Any) -> Any:
        if saved[0] != "storage":
            return saved[1]  # the old format saves a module's class with its source
        return self.keys.setdefault(str(saved[2]), StorageKey(saved[1], str(saved[2])))


class Pickle(NamedTuple):
    content: Any  # with placeholders for all but the built-in values
    storages: Dict[str, StorageKey]  # those that it mentions
    is_plain: bool  # it holds only built-in values


def read(file: IO[bytes]) -> Pickle:
    """The next pickle in the file."""
    unpickler = _Unpickler(file)
    try:
        content = unpickler.load()
    except pickle.UnpicklingError as error:
        if str(error).startswith("NEWOBJ"):  # what should be a class is the result of a call
            raise Refused("it defines classes by code, as dill and cloudpickle do; save it with pickle") from None
        raise
    return Pickle(content, unpickler.keys, is_plain=not unpickler.has_placeholders and not unpickler.keys)
