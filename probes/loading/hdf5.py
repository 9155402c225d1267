"""Reads HDF5 through h5py. A group becomes a dict. Nothing that lies in another file is followed."""

from __future__ import annotations

from typing import IO, Any

from . import arrays, limits
from .errors import Refused

MAGIC = b"\x89HDF\r\n\x1a\n"


def read(file: IO[bytes], data: memoryview, budget: limits.Budget) -> dict[str, Any]:
    try:
        import h5py
    except ImportError as error:
        raise Refused(
            f"reading HDF5 takes h5py, and this environment cannot import it ({error}); install h5py"
        ) from None

    groups: dict[Any, dict[str, Any]] = {}  # a group may be linked from several places, or from inside itself

    def read_group(group: Any, depth: int) -> dict[str, Any]:
        limits.check_depth(depth)
        if group.id in groups:
            return groups[group.id]
        fields = groups[group.id] = {}
        for name in group:
            item = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
            if isinstance(item, h5py.Group):
                fields[name] = read_group(item, depth + 1)
            elif isinstance(item, h5py.Dataset):
                fields[name] = _dataset(item, data, budget)
        return fields

    with h5py.File(file, "r") as opened:  # by its path, HDF5 would lock it, which some network disks refuse
        return read_group(opened["/"], 1)


def _dataset(dataset: Any, data: memoryview, budget: limits.Budget) -> Any:
    if dataset.external or dataset.is_virtual:
        raise Refused(f"{dataset.name} is kept in other files, which are not opened")
    if dataset.shape is None or not arrays.is_numeric(dataset.dtype.str):
        return f"an array of {dataset.dtype}"
    if not dataset.shape:
        return dataset[()].item()
    offset = dataset.id.get_offset()  # None unless it is stored in one piece
    if offset is not None and dataset.id.get_storage_size():
        return arrays.from_numpy_bytes(data[offset:], dataset.dtype.str, dataset.shape, fortran=False)
    budget.unpack(dataset.size * dataset.dtype.itemsize)
    if not dataset.id.get_storage_size():  # never written, so that every value is the same
        budget.repeat(dataset.size)
    filters = dataset.id.get_create_plist()
    _require_filters(dataset.name, [filters.get_filter(number)[0] for number in range(filters.get_nfilters())])
    return arrays.from_numpy(dataset[()])


def _require_filters(name: str, filters: list[int]) -> None:
    from h5py import h5z

    for number in filters:
        if not h5z.filter_avail(number):
            raise Refused(f"{name} is compressed by HDF5 filter {number}, which this h5py lacks")
