"""Named tensors that belong together: a dict, an object's attributes, or a library's graph, batch or data set."""

from __future__ import annotations

from types import MappingProxyType
from typing import Any, Mapping, NamedTuple, Optional, Tuple, Union

Fields = Mapping[Any, Any]
NO_FIELDS: Fields = MappingProxyType({})

#: A node type, or an edge type as (source type, relation, target type). None where there are no types.
StoreKey = Union[str, Tuple[str, ...], None]


class Store(NamedTuple):
    """The fields of one type of node or edge. They may hold several graphs, end to end."""

    fields: Fields
    #: By field: graph g has the part from cuts[g] to cuts[g + 1].
    cuts: Fields = NO_FIELDS
    #: By field: what batching added to each graph's part.
    offsets: Fields = NO_FIELDS
    #: A list of each graph's node count, if the container states them.
    graph_sizes: Optional[Any] = None
    #: The second row of an edge list numbers hyperedges, and not nodes.
    has_hyperedges: bool = False


class Container(NamedTuple):
    stores: Mapping[StoreKey, Store]
    #: A batch numbers its nodes right through. A data set numbers each graph's from 0.
    is_batch: bool = False

    def without_cuts(self) -> Container:
        """The same fields, taken as one graph."""
        return self._replace(stores={key: store._replace(cuts=NO_FIELDS) for key, store in self.stores.items()})


def plain_container(fields: Fields) -> Container:
    return Container({None: Store(fields)})
