"""What a library's folder tells `data` and `run`. Every part is optional.

Its `contracts.py` defines `LAYOUTS`, and its `watch.py` defines `WATCH`. Neither may import the library: `data` works
without it, and `run` must not import it sooner than the script does. So objects are read by their attributes, which
are the same for a live one and for one that was loaded from a file.
"""

from __future__ import annotations

import os
from typing import Any, Callable, Dict, Hashable, Iterable, NamedTuple, Optional, Tuple

import torch

from .containers import Container, Fields, Store, StoreKey
from .problem import Problems, is_dense

#: The arguments of a call, by the names of its parameters.
Arguments = Dict[str, Any]
#: Gives None for a value that is not the library's.
ContainerReader = Callable[[Any], Optional[Container]]


class DataOptions(NamedTuple):
    """What the user said of the data."""

    training: bool
    classes: Optional[int]


class DataFile(NamedTuple):
    """The file that is being checked."""

    path: str  # absolute
    options: DataOptions
    #: Gives what another file holds, or None if it is missing or cannot be read.
    load: Callable[[str], Any]

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def stem(self) -> str:
        return self.name.partition(".")[0]

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @property
    def folder_name(self) -> str:
        return os.path.basename(self.folder)

    def near(self, *parts: str) -> str:
        """A path from its folder. `..` goes back the way that the user came, through any link."""
        return os.path.normpath(os.path.join(self.folder, *parts))


class Field(NamedTuple):
    """A dense tensor in a container."""

    name: str
    value: torch.Tensor
    source: Store
    store: StoreKey
    options: DataOptions

    @property
    def beside(self) -> Fields:
        """All the fields of its store."""
        return self.source.fields

    @property
    def cuts(self) -> Any:
        """Where each graph's part begins, if it holds several."""
        return self.source.cuts.get(self.name)


class Recognised(NamedTuple):
    noun: str  # what it is, for the report: "point cloud"
    problems: Problems
    amount: int = 1


class Key(NamedTuple):
    """Names that say what a tensor is."""

    names: Tuple[str, ...]
    #: Gives None if the shape, or the fields beside it, show that it is something else.
    recognise: Callable[[Field], Optional[Recognised]]
    #: A file whose name ends in one of them, and which holds one tensor, is taken the same way.
    names_files: bool = False
    #: Whether a tensor with no name at all is taken as one of these.
    has_shape: Optional[Callable[[torch.Tensor], bool]] = None


class SparseLayout(NamedTuple):
    """A class of sparse tensor. Each function takes an object's attributes."""

    sites: Callable[[Fields], Any]  # gives None for an object of another class
    contract: Callable[[Fields], Problems]
    keep: Callable[[Fields], Arguments]  # what to save for `envdoctor data`, without the caches


class Layouts(NamedTuple):
    """How a library lays out its data."""

    #: Each takes all that a file holds, as loading/formats.py gives it.
    files: Tuple[Callable[[Any, DataFile], Optional[Recognised]], ...] = ()
    #: For a graph, or a batch of them, whether in a file or entering a module.
    graphs: Tuple[ContainerReader, ...] = ()
    #: For what is met only in files, such as a processed data set.
    saved: Tuple[ContainerReader, ...] = ()
    sparse_tensors: Tuple[SparseLayout, ...] = ()
    keys: Tuple[Key, ...] = ()
    #: The attributes in which its subclasses of Tensor keep their values.
    tensor_attributes: Tuple[str, ...] = ()
    #: Each says whether a data set in memory gives just what it stores, so that `saved` can read it all at once.
    holds_its_items: Tuple[Callable[[Any], bool], ...] = ()


class Call(NamedTuple):
    """Functions of one module that share a contract. One that the installed version lacks is passed over."""

    module: str
    functions: Tuple[str, ...]  # each a name, or Class.method
    parameters: Tuple[str, ...]  # the leading ones, in order, under the names that `contract` knows
    contract: Callable[[Arguments], Problems]
    #: What to save for `envdoctor data`.
    keep: Callable[[Arguments], Arguments] = dict
    #: Modules whose calls need no check, since their input had one on entering them.
    trusted: Tuple[str, ...] = ()
    #: On the CPU it raises for whatever breaks the contract. So it is called first, and the script may catch that.
    raises_on_cpu: bool = False
    #: An optional parameter. A call that leaves it out has nothing to check.
    only_with: Optional[str] = None


class ModuleCall(NamedTuple):
    """A call of a torch.nn.Module that is about to run."""

    module: Any
    args: Tuple[Any, ...]
    arguments: Arguments
    compiled: bool  # so the modules inside it will not be checked

    def tensors(self) -> Arguments:
        """Its dense tensors, fit to be saved."""
        return {name: value.detach() for name, value in self.arguments.items() if is_dense(value)}


class Check(NamedTuple):
    """A contract for a tensor that enters a module. It is applied once in each context, until the tensor changes."""

    tensor: torch.Tensor
    context: Hashable
    problems: Problems  # a generator, so that it costs nothing where it is not applied
    keep: Callable[[], Any]  # what to save for `envdoctor data`
    #: It rests on the names of arguments. An error is then a warning, unless an operation fails inside the module.
    is_guess: bool = False
    #: The module is plain torch, so on the CPU it does no harm to let it raise, for a script that would catch that.
    raises_on_cpu: bool = False


#: The context in which the tensors of a graph or a batch are checked together.
WHOLE_GRAPH = "graph"


class Parameter(NamedTuple):
    """Names that say what a module's argument is. `check` takes the call and the name of a dense tensor in it."""

    names: Tuple[str, ...]
    check: Callable[[ModuleCall, str], Check]


class Layers(NamedTuple):
    """Contracts that depend on the module, and on several of its arguments."""

    #: `checks` is sure to see a call that has one of these parameters, or an argument such as a dict or a tuple.
    parameters: Tuple[str, ...]
    checks: Callable[[ModuleCall], Iterable[Check]]


class Batching(NamedTuple):
    """A class method that joins graphs. What it makes is checked at once, while each edge's graph is known."""

    module: str
    owner: str  # the class
    method: str
    read: ContainerReader  # for its batches alone, also as a DataLoader yields them


class Watch(NamedTuple):
    """What `run` watches of a library."""

    calls: Tuple[Call, ...] = ()
    layers: Tuple[Layers, ...] = ()
    parameters: Tuple[Parameter, ...] = ()
    #: Each takes a module and a dict that enters it.
    dictionaries: Tuple[Callable[[Any, Fields], Iterable[Check]], ...] = ()
    #: Packages whose convolution and pooling layers, and so any subclass, hand a sparse tensor to a kernel.
    sparse_packages: Tuple[str, ...] = ()
    batchings: Tuple[Batching, ...] = ()
    #: The names of its subclasses of Tensor whose values can be read with no side effect.
    tensor_classes: Tuple[str, ...] = ()
