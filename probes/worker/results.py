"""What the calls into a worker return. The doctor rebuilds each from JSON by these annotations."""

from __future__ import annotations

from typing import Dict, List, Literal, NamedTuple, Optional

ComputeMode = Literal["default", "exclusive", "prohibited"]
MismatchKind = Literal["never written", "partly written", "wrong values", "wrong size", "wrote out of bounds"]


class Survey(NamedTuple):
    """What the examined interpreter says of itself."""

    executable: str
    version: str
    prefix: str
    path: List[str]  # as a script in the current folder sees it
    editable: Dict[str, str]
    suffixes: List[str]
    libraries: List[str]
    headers: bool


class TorchBuild(NamedTuple):
    """None is unknown, or absent."""

    version: str
    cuda: Optional[str]
    archs: Optional[List[str]]
    cxx11_abi: Optional[bool]
    cudnn: Optional[int]
    nccl: Optional[str]
    numpy_bridge: Optional[bool]
    unknown: Dict[str, str]  # the exception, for each fact whose reading raised


class ImportFailure(NamedTuple):
    detail: str
    trace: str
    errors: List[str]  # this one, and all that were being handled
    cause: str  # the error that it was raised from, or else itself
    modules: List[str]  # the files that were being imported, the outermost first


class Imported(NamedTuple):
    failure: Optional[ImportFailure]
    probes_failure: Optional[str]  # the library imports, and the probes that it ships do not
    warnings: List[str]
    disabled: List[str]  # back ends that the library switched off
    ops: Dict[str, bool]  # its probes, and whether each needs a GPU
    loaded: List[str]  # every shared library in the process
    failed: Dict[str, str]  # the error, for each that would not load
    forkable: bool  # the import started neither CUDA nor a thread, or a copy repeats the import anyway
    dll_folders: List[str]  # that it added to Windows's search


class Libcuda(NamedTuple):
    path: str
    cuda: Optional[str]


class CudaDevice(NamedTuple):
    uuid: str
    name: str
    capability: str
    memory_total: int
    compute_mode: ComputeMode
    integrated: bool
    coherent: bool


class CudaStart(NamedTuple):
    code: int  # what cuInit returned
    error: Optional[str]
    devices: List[CudaDevice]


class Built(NamedTuple):
    path: str
    note: str = ""


class ShownValue(NamedTuple):
    position: int
    expected: str
    actual: str


class WrongAnswer(NamedTuple):
    kind: MismatchKind
    case: str
    output: str
    differing: int
    total: int
    first: List[ShownValue]


class Batch(NamedTuple):
    """Some runs of one operation. An exception ends them."""

    runs: int  # that reached the code under test
    wrong: int
    first_wrong: Optional[WrongAnswer]
    error: Optional[str]
    code: Optional[int]  # the CUDA driver's, for that error


class FileProblem(NamedTuple):
    id: str
    severity: Literal["error", "warning"]
    messages: List[str]  # the first few
    total: int


FileState = Literal["read", "damaged", "refused", "unknown format"]


class FileContents(NamedTuple):
    state: FileState
    reason: str  # why it was not read
    problems: List[FileProblem]
    recognised: Dict[str, int]
    unrecognised: List[str]
