"""Unpickles a stranger's file without importing or calling anything that it names.

Every class and function in the file becomes an inert stand-in that only notes what it was given. `Rebuilder` then
reads those notes, and makes tensors, containers and plain objects of them with code of our own.
"""

from __future__ import annotations

import functools
import pickle
from typing import IO, Any, Callable, NamedTuple

import torch

from . import arrays


class Noted:
    """An instance of a stand-in, or the result of calling one."""

    qualified = ""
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

    def __call__(self, *args: Any) -> Any:  # PyG's Batch is made by calling an instance
        return _stand_in("torch_geometric.data", "Batch")(*args)


class StorageKey(NamedTuple):
    """Stands for a tensor's data in a torch file."""

    kind: Any
    key: str


@functools.lru_cache(maxsize=None)
def _stand_in(module: str, name: str) -> type:
    return type(name, (Noted,), {"qualified": f"{module}.{name}"})


@functools.lru_cache(maxsize=None)
def _plain_class(name: str) -> type:
    return type(name, (), {})


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")  # as NumPy asks for files from Python 2
        self.keys: dict[str, StorageKey] = {}

    def find_class(self, module: str, name: str) -> Any:
        return _stand_in(module, name)

    def persistent_load(self, saved: Any) -> Any:
        if saved[0] != "storage":
            return saved[1]  # the old format saves a module's class with its source
        return self.keys.setdefault(str(saved[2]), StorageKey(saved[1], str(saved[2])))


def read(file: IO[bytes]) -> tuple[Any, dict[str, StorageKey]]:
    """The next pickle in the file, as notes, and the storages that it mentions."""
    unpickler = _Unpickler(file)
    return unpickler.load(), unpickler.keys


_STORAGES = {
    "Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16", "Long": "int64", "Int": "int32",
    "Short": "int16", "Char": "int8", "Byte": "uint8", "Bool": "bool", "Untyped": "uint8",
    "ComplexFloat": "complex64", "ComplexDouble": "complex128", "QInt8": "int8", "QUInt8": "uint8", "QInt32": "int32",
}  # fmt: skip


@functools.lru_cache(maxsize=None)
def dtype_of(kind: Any) -> Any:
    """For the stand-in of torch.FloatStorage, or of torch.float32."""
    name = kind.__name__.replace("Storage", "")
    dtype = getattr(torch, _STORAGES.get(name, name), None)
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"it holds tensors of a type that this torch lacks: {kind.__name__}")
    return dtype


class Rebuilder:
    def __init__(self, storage: Callable[[str], Any], nested: Callable[[bytes], Any]) -> None:
        """`storage` gives the bytes of a storage by its key. `nested` loads a torch file that lies inside a pickle."""
        self.storage, self.nested = storage, nested
        self.done: dict[int, Any] = {}

    def __call__(self, note: Any) -> Any:
        if not isinstance(note, (Noted, dict, list, tuple)):
            return note
        if id(note) in self.done:
            return self.done[id(note)]
        if isinstance(note, StorageKey):
            result = arrays.flat(self.storage(note.key), dtype_of(note.kind))
        elif isinstance(note, Noted):
            result = self._call(note)
        elif isinstance(note, tuple):
            result = tuple(map(self, note))
        else:
            result = self._fill(note, note.items() if isinstance(note, dict) else None, note)
        self.done[id(note)] = result
        return result

    def _fill(self, note: Any, entries: Any, items: Any) -> Any:
        """The container is registered while still empty, since what it holds may refer back to it."""
        result: Any = [] if entries is None else {}
        self.done[id(note)] = result
        if entries is None:
            result.extend(map(self, items))
        else:
            result.update((self._key(key), self(value)) for key, value in entries)
        return result

    def _key(self, note: Any) -> Any:
        return self(note) if type(note).__name__ == "scalar" else note  # NumPy's numbers and strings

    def _call(self, note: Noted) -> Any:
        name, args = type(note).__name__, note.args
        module = note.qualified.partition(".")[0]
        if module == "torch":
            if name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
                return self(args[0]).as_strided(args[2], args[3], args[1])
            if name == "_rebuild_tensor_v3":
                return self(args[0]).view(dtype_of(args[6])).as_strided(args[2], args[3], args[1])
            if name.startswith("_rebuild_parameter"):
                return self(args[0])
            if name.startswith("_rebuild_from_type"):  # a subclass of Tensor: (function, class, arguments, state)
                return self._wrapped(note)
            if name == "_load_from_bytes":
                return self.nested(self(args[0]))
        if module == "numpy" and (array := self._array(name, note)) is not None:
            return array
        if note.qualified == "_codecs.encode":  # how protocol 2 writes bytes
            return args[0].encode("latin1")
        if name in ("bytes", "bytearray") and module in ("builtins", "__builtin__"):
            return self(args[0]) if args and not isinstance(args[0], int) else b""
        if note.entries or name in ("OrderedDict", "defaultdict"):
            return self._fill(note, note.entries or (args[0] if name == "OrderedDict" and args else ()), None)
        if note.items or (args and note.state is None and name not in ("dtype", "device", "Size")):
            return self._fill(note, None, note.items or args)  # such as a named tuple
        result = self.done[id(note)] = _plain_class(args[0].__name__ if name == "_reconstructor" else name)()
        for state in note.state if isinstance(note.state, tuple) else [note.state]:  # two, where a class has slots
            if isinstance(state, dict):
                vars(result).update((key, self(value)) for key, value in state.items() if isinstance(key, str))
        return result

    def _wrapped(self, note: Noted) -> Any:
        function, _, args, state = note.args
        if function.__name__ == "_rebuild_wrapper_subclass":  # PyG's EdgeIndex keeps its tensor in an attribute
            return self(state.get("_data")) if isinstance(state, dict) else None
        note.items.append(function(*args))  # kept alive, since results are remembered by the id of their notes
        return self(note.items[-1])

    def _array(self, name: str, note: Noted) -> Any:
        def descr(dtype: Noted) -> str:
            return f"{dtype.state[1]}{dtype.args[0]}"

        if name == "_reconstruct":
            shape, dtype, fortran, data = note.state[-4:]
        elif name == "_frombuffer":
            data, dtype, shape, fortran = *note.args[:3], note.args[3] == "F"
        elif name == "scalar":
            dtype, data, shape, fortran = *note.args, (), False
        else:
            return None
        data = self(data)
        if isinstance(data, list):  # an array of objects
            return data[0] if shape == () else data
        array = arrays.from_numpy_bytes(
            data.encode("latin1") if isinstance(data, str) else data, descr(dtype), shape, fortran
        )
        return array.item() if name == "scalar" and isinstance(array, torch.Tensor) else array
