"""How PyG lays out Data, HeteroData, Batch and a processed InMemoryDataset."""

from __future__ import annotations

from typing import Any

import torch

from ...contracts.api import NO_FIELDS, Container, Fields, Layouts, Store, StoreKey, is_dense


def read_graph(value: Any) -> Container | None:
    """A Data, HeteroData or Batch of PyG 2."""
    attributes = getattr(value, "__dict__", NO_FIELDS)
    if "_store" in attributes or "_global_store" in attributes:
        return _read(value, type(value))
    return None


def read_batch(value: Any) -> Container | None:
    return _read(value, type(value)) if "_slice_dict" in _batch_records(value) else None


def _read_saved(value: Any) -> Container | None:
    if isinstance(value, (tuple, list)):
        return _read_collated(value)
    if isinstance(value, dict):
        return _read(value, dict) if "_global_store" in value else None
    attributes = getattr(value, "__dict__", NO_FIELDS)
    if "slices" in attributes and _are_slices(attributes["slices"]):  # an InMemoryDataset, saved as an object
        data = attributes.get("_data", attributes.get("data"))
        return _read(data, type(data), attributes["slices"])
    return _read(value, type(value)) if _is_data_of_pyg_1(attributes) else None


def _read_collated(items: tuple[Any, ...] | list[Any]) -> Container | None:
    """InMemoryDataset saves its data and slices, and then, in some versions, further sizes and the data's class."""
    if not 2 <= len(items) <= 4:
        return None
    data, slices = items[:2]
    if slices is not None and not _are_slices(slices):
        return None
    data_class = items[-1] if isinstance(items[-1], type) else type(data)
    return _read(data, data_class, slices)


def _are_slices(value: Any) -> bool:
    """Cuts, in any nest of dicts and lists. A part that is shared, or holds itself, is looked at once."""
    if not isinstance(value, dict):
        return False
    pending, seen, has_cuts = [value], set(), False
    while pending:
        part = pending.pop()
        if not isinstance(part, (dict, list)):
            if not _are_cuts(part):
                return False
            has_cuts = True
        elif id(part) not in seen:
            seen.add(id(part))
            pending.extend(part.values() if isinstance(part, dict) else part)
    return has_cuts


def _are_cuts(value: Any) -> bool:
    return bool(
        is_dense(value) and value.dim() == 1 and len(value) > 1 and value.dtype == torch.int64 and value[0] == 0
    )


def _is_data_of_pyg_1(attributes: Fields) -> bool:
    return "edge_index" in attributes and "edge_attr" in attributes and "pos" in attributes


def _batch_records(data: Any) -> Fields:
    """A Batch keeps its slices and increments among the private attributes of its main storage."""
    attributes = getattr(data, "__dict__", NO_FIELDS)
    storage = attributes.get("_store", attributes.get("_global_store"))
    return getattr(storage, "__dict__", NO_FIELDS)


def _read(data: Any, data_class: type, slices: Fields | None = None) -> Container | None:
    """`data` is an object, or what its to_dict() gave. `slices` are those of its data set."""
    records = _batch_records(data)
    cuts = _dict_or_empty(slices or records.get("_slice_dict"))
    offsets = _dict_or_empty(records.get("_inc_dict"))

    typed = _fields_by_type(data)
    if typed is not None:
        stores = {
            key: Store(fields, cuts.get(key, NO_FIELDS), offsets.get(key, NO_FIELDS), fields.get("_num_nodes"))
            for key, fields in typed.items()
        }
        return Container(stores, is_batch=bool(offsets))

    fields = _untyped_fields(data)
    if fields is None:
        return None
    store = Store(fields, cuts, offsets, fields.get("_num_nodes"), has_hyperedges="HyperGraph" in data_class.__name__)
    return Container({None: store}, is_batch=bool(offsets))


def _dict_or_empty(value: Any) -> Fields:
    return value if isinstance(value, dict) else NO_FIELDS


def _fields_by_type(data: Any) -> dict[StoreKey, Fields] | None:
    """None unless it is a HeteroData."""
    attributes = data if isinstance(data, dict) else getattr(data, "__dict__", NO_FIELDS)
    if "_global_store" not in attributes:
        return None
    if isinstance(data, dict):
        return {key: fields for key, fields in data.items() if isinstance(fields, dict)}
    storages = {**attributes["_node_store_dict"], **attributes["_edge_store_dict"]}
    return {key: _storage_fields(storage) for key, storage in storages.items()}


def _untyped_fields(data: Any) -> Fields | None:
    if isinstance(data, dict):
        return data
    attributes = getattr(data, "__dict__", NO_FIELDS)
    if "_store" in attributes:
        return _storage_fields(attributes["_store"])
    if _is_data_of_pyg_1(attributes):
        nodes = attributes.get("__num_nodes__")  # a list, in a data set
        return {**attributes, "_num_nodes": nodes, "num_nodes": nodes}
    return None


def _storage_fields(storage: Any) -> Fields:
    """As its to_dict() gives them: with the list of each graph's node count, if it was collated."""
    attributes = vars(storage)
    fields: Fields = attributes.get("_mapping", NO_FIELDS)
    if "_num_nodes" in attributes:
        return {**fields, "_num_nodes": attributes["_num_nodes"]}
    return fields


def _holds_its_items(data_set: Any) -> bool:
    """An InMemoryDataset with no transform, no selection of its graphs, and no `get` of the user's."""
    attributes = getattr(data_set, "__dict__", NO_FIELDS)
    if (
        attributes.get("transform")
        or attributes.get("_indices") is not None
        or not _are_slices(attributes.get("slices"))
    ):
        return False
    methods = (getattr(type(data_set), name, None) for name in ("get", "__getitem__"))
    return all(getattr(method, "__module__", "").startswith("torch_geometric.data.") for method in methods)


LAYOUTS = Layouts(
    graphs=(read_graph,),
    saved=(_read_saved,),
    tensor_attributes=("_data",),  # of EdgeIndex and Index
    holds_its_items=(_holds_its_items,),
)
