"""Makes tensors, containers and plain objects of the placeholders that pickles.py leaves."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable

import torch

from ..contracts import registry
from ..contracts.values import SCALARS, SparseMatrix
from . import arrays, limits
from .errors import Refused
from .pickles import Pickle, Placeholder, StorageKey

_NEED_REBUILDING = (Placeholder, dict, list, tuple)
_STORAGES = {
    "Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16", "Long": "int64", "Int": "int32",
    "Short": "int16", "Char": "int8", "Byte": "uint8", "Bool": "bool", "Untyped": "uint8",
    "ComplexFloat": "complex64", "ComplexDouble": "complex128", "QInt8": "int8", "QUInt8": "uint8", "QInt32": "int32",
}  # fmt: skip


@functools.lru_cache(maxsize=4096)
def dtype_of(kind: Any) -> Any:
    """For the placeholder of torch.FloatStorage, or of torch.float32."""
    name = kind.__name__.replace("Storage", "")
    dtype = getattr(torch, _STORAGES.get(name, name), None)
    if not isinstance(dtype, torch.dtype):
        raise Refused(f"it holds tensors of a type that this torch lacks: {kind.__name__}")
    return dtype


@functools.lru_cache(maxsize=4096)
def _plain_class(name: str) -> type:
    return type(name, (), {})


class Rebuilder:
    def __init__(self, storage: Callable[[str], Any], nested: Callable[[bytes], Any], budget: limits.Budget) -> None:
        """`storage` gives the bytes of a storage by its key. `nested` loads a torch file that lies inside a pickle."""
        self._storage, self._nested, self._budget = storage, nested, budget
        self._depth = 0
        #: By the id of what was saved. A container is entered while still empty, since it may hold itself.
        self._built: dict[int, Any] = {}

    def rebuild(self, pickle: Pickle) -> Any:
        return pickle.content if pickle.is_plain else self._build(pickle.content)

    def _build(self, saved: Any) -> Any:
        if not isinstance(saved, _NEED_REBUILDING):
            return saved
        if id(saved) in self._built:
            return self._built[id(saved)]
        self._depth += 1
        limits.check_depth(self._depth)
        if isinstance(saved, StorageKey):
            result = arrays.flat(self._storage(saved.key), dtype_of(saved.kind))
        elif isinstance(saved, Placeholder):
            result = self._placeholder(saved)
        elif isinstance(saved, tuple):
            result = tuple(map(self._build, saved))
        elif isinstance(saved, dict):
            result = self._dict(saved, saved.items())
        elif SCALARS.issuperset(map(type, saved)):
            result = saved
        else:
            result = self._list(saved, saved)
        self._depth -= 1
        self._built[id(saved)] = result
        return result

    def _list(self, saved: Any, items: Iterable[Any]) -> list[Any]:
        result: list[Any] = []
        self._built[id(saved)] = result
        result.extend(map(self._build, items))
        return result

    def _dict(self, saved: Any, entries: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        self._built[id(saved)] = result
        for key, value in entries:
            if isinstance(key, Placeholder) and type(key).__name__ == "scalar":  # of NumPy's
                key = self._build(key)
            result[key] = value if type(value) in SCALARS else self._build(value)
        return result

    def _placeholder(self, saved: Placeholder) -> Any:
        name, args = type(saved).__name__, saved.args
        package = saved.module.partition(".")[0]
        if package == "torch":
            if name in ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3"):
                return self._tensor(name, args)
            if name == "_rebuild_sparse_tensor":
                return self._sparse_tensor(args[1])
            if name.startswith("_rebuild_parameter"):
                return self._build(args[0])
            if name.startswith("_rebuild_from_type"):
                return self._tensor_subclass(saved)
            if name == "_load_from_bytes":
                return self._nested(self._build(args[0]))
        if package == "numpy" and (array := self._array(name, saved)) is not None:
            return array
        if saved.module == "_codecs" and name == "encode":  # how protocol 2 writes bytes
            return args[0].encode("latin1")
        if package in ("builtins", "__builtin__") and name in ("bytes", "bytearray"):
            return self._build(args[0]) if args and not isinstance(args[0], int) else b""
        if saved.entries or name == "defaultdict":
            return self._dict(saved, saved.entries)
        if name == "OrderedDict":
            return self._dict(saved, args[0] if args else ())
        if saved.items or (args and saved.state is None and name not in ("dtype", "device", "Size")):
            return self._list(saved, saved.items or args)  # such as a named tuple
        return self._object(saved, args[0].__name__ if name == "_reconstructor" else name)

    def _object(self, saved: Placeholder, class_name: str) -> Any:
        result = self._built[id(saved)] = _plain_class(class_name)()
        attributes = vars(result)
        states = saved.state if isinstance(saved.state, tuple) else [saved.state]  # two, where a class has slots
        for state in states:
            if isinstance(state, dict):
                for name, value in state.items():
                    if isinstance(name, str):
                        attributes[name] = self._build(value)
        return result

    def _tensor(self, function: str, args: tuple[Any, ...]) -> Any:
        values = self._build(args[0])
        if function == "_rebuild_tensor_v3":
            values = values.view(dtype_of(args[6]))
        offset, shape, strides = args[1], args[2], args[3]
        tensor = values.as_strided(shape, strides, offset)
        self._budget.repeat(max(0, tensor.numel() - len(values)))
        return tensor

    def _sparse_tensor(self, parts: tuple[Any, ...]) -> Any:
        """Of any layout, whose values come just before its size. Its indices may be invalid, so none is ever used."""
        place = next(place for place, part in enumerate(parts) if type(part).__name__ in ("Size", "tuple"))
        size = parts[place]
        return SparseMatrix(size.args[0] if isinstance(size, Placeholder) else size, self._build(parts[place - 1]))

    def _tensor_subclass(self, saved: Placeholder) -> Any:
        function, _subclass, args, state = saved.args
        if function.__name__ != "_rebuild_wrapper_subclass":
            saved.items.append(function(*args))  # kept alive, since what was built is remembered by id
            return self._build(saved.items[-1])
        for attribute in registry.layouts().tensor_attributes:  # a wrapper has no storage of its own
            if isinstance(state, dict) and attribute in state:
                return self._build(state[attribute])
        return None

    def _array(self, function: str, saved: Placeholder) -> Any:
        """None for anything of NumPy's but an array or a scalar."""
        if function == "_reconstruct":
            shape, dtype, fortran, data = saved.state[-4:]
        elif function == "_frombuffer":
            data, dtype, shape = saved.args[:3]
            fortran = saved.args[3] == "F"
        elif function == "scalar":
            dtype, data = saved.args
            shape, fortran = (), False
        else:
            return None
        data = self._build(data)
        if isinstance(data, list):  # an array of objects
            return data[0] if shape == () else data
        if isinstance(data, str):  # from Python 2
            data = data.encode("latin1")
        byte_order, code = dtype.state[1], dtype.args[0]
        array = arrays.from_numpy_bytes(data, f"{byte_order}{code}", shape, fortran)
        if function == "_frombuffer" and saved.args[3] == "K" and isinstance(array, torch.Tensor):
            return array.permute(saved.args[4])  # a transposed array is saved as it lies in memory
        return array.item() if function == "scalar" and isinstance(array, torch.Tensor) else array
