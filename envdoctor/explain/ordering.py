"""Orders the causes of an error by the rest of its log: the frames, the sizes, the setting and the other lines."""

from ..model.units import numbers
from ..tables import wheels
from . import pythons, sizes
from .catalog import Signature
from .hits import Hit
from .logs import Log
from .setting import Setting

_NOT_INSTALLED = ("package-missing", "extension-missing", "torch-missing")
#: The capabilities that every published CUDA build of torch runs on, since 1.0 and since 2.0.
_ALWAYS_COVERED, _COVERED_BY_TORCH_TWO = (75,), (75, 80, 86, 89)


def likeliest_first(hit: Hit, hits: list[Hit], log: Log, shown: Setting, details: dict[str, str]) -> tuple[str, ...]:
    """`hits` are all those of the log."""
    found = _of_its_signature(hit, log, shown)
    if shown.release:
        found = _with_the_lack_of_a_wheel(found, hit, shown.building or "", "last_python" in details)
    if "started_in_it" in details and found[:1] == ("extension-not-built",):
        found = ("source-folder-imported", *found)
    repeats = {other.row for other in hits if other.name == hit.name}  # as by each rank
    found = _singled_out_first(found, [other for other in hits if other.row not in repeats])
    if "foreign_site" in details and _is_of_an_import(hit):
        return ("packages-of-another-python", *found)
    if "installed_in" in details and found[:1] != ("other-interpreter",):
        return ("other-interpreter", *found)
    return found


def _is_of_an_import(hit: Hit) -> bool:
    """Plain Python from another version's folder often works, and then is not why a later call fails."""
    return any(frame.is_import for frame in hit.frames.frames[-1:]) or "ImportError" in hit.frames.message


def _of_its_signature(hit: Hit, log: Log, shown: Setting) -> tuple[str, ...]:
    if not hit.signature:
        return ()
    in_extension = hit.frames.in_extension()
    causes = hit.signature.causes
    if in_extension and hit.signature.causes_in_extension:
        causes = hit.signature.causes_in_extension
    causes = sizes.causes_by_size(log.between(hit.row, hit.row + 3), causes, in_extension)
    return _by_setting(causes, shown)


def _with_the_lack_of_a_wheel(causes: tuple[str, ...], hit: Hit, building: str, is_outgrown: bool) -> tuple[str, ...]:
    """pip compiled a package that needs no torch only because it found no wheel, and a wheel is the shorter way."""
    known = hit.frames.known
    if causes and known.causes[causes[0]].layer in ("system", "memory"):
        return causes
    names_no_cause = not hit.signature or (hit.signature.catch_all and hit.signature.is_general)
    if causes[:1] == ("build-isolation",):  # that is likelier for a package that has never had wheels
        is_plain = pythons.has_wheels(building)
    else:
        is_plain = known.is_published(building) and not hit.frames.libraries and not hit.frames.named_in(building)
    return ("release-has-no-wheel", *causes) if is_outgrown or (names_no_cause and is_plain) else causes


def _first(cause: str, causes: tuple[str, ...]) -> tuple[str, ...]:
    return (cause, *(other for other in causes if other != cause)) if cause in causes else causes


def _by_setting(causes: tuple[str, ...], shown: Setting) -> tuple[str, ...]:
    # On Windows and macOS, the torch that pip gives by default is a CPU build.
    may_be_default = shown.platform in ("Windows", "macOS") and not shown.torch_cuda
    may_be_default = may_be_default and causes[:1] != ("unsupported-input",)  # which holds with either build
    if may_be_default or (shown.torch or "").endswith("+cpu"):
        causes = _first("torch-cpu-only", causes)
    nvcc, torch_cuda = numbers(shown.nvcc), numbers(shown.torch_cuda)
    if "build-failed" in causes and nvcc and torch_cuda and nvcc[0] != torch_cuda[0]:
        return ("nvcc-torch-mismatch", *causes)
    if shown.ran_from and causes and causes[0] in _NOT_INSTALLED:
        return ("other-interpreter", *causes)
    covers = _torch_covers_the_gpu(shown) if causes and causes[0].endswith("-missing-arch") else None
    if covers:
        return tuple(sorted(causes, key=lambda cause: cause == "torch-missing-arch"))
    return causes if covers is None else _first("torch-missing-arch", causes)


def _torch_covers_the_gpu(shown: Setting) -> bool | None:
    """None where the log leaves it open."""
    version, build = numbers(shown.torch)[:2], numbers(shown.torch_cuda)
    if not shown.sm:
        return None
    if version and build:
        return wheels.has_code_for(shown.sm, version, build)
    covered = _COVERED_BY_TORCH_TWO if shown.has_torch_two or version >= (2, 0) else _ALWAYS_COVERED
    return True if shown.sm in covered else None


def _singled_out_first(causes: tuple[str, ...], elsewhere: list[Hit]) -> tuple[str, ...]:
    """Another line may single out one of the causes, as a kernel's own assert does for a device-side assert."""
    signatures: list[Signature] = [hit.signature for hit in elsewhere if hit.signature and hit.signature.causes]
    for signature in signatures:
        if signature.causes[0] in causes and len(signature.causes) < len(causes) and not signature.catch_all:
            return _first(signature.causes[0], causes)
    return causes
