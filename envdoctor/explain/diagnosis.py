"""Chooses the first real error among a log's candidates, and orders its causes by what the log itself shows."""

import re
from typing import NamedTuple

from ..model.report import LogError
from .logs import Hit
from .signatures import COMPILED, EXTENSIONS, INSTALLED, Level

_LIBRARIES = {name.lower(): name for name in (*EXTENSIONS, "torch_geometric")}
_FRAME = re.compile(r"[^\s\"']*[/\\][^\s\"']+\.(?:pyx?|so|cu|cpp|hpp|h)\b")
#: A call into some package's own compiled module, or a path where such packages keep them.
_OWN_KERNEL = re.compile(
    r"(?<!torch)\.?\b(?:_C|_ext|\w+_cuda|\w+_ext|_backend|ext_module)\.\w+\(|[/\\]ops[/\\]\w|\w\.cpython-[\w-]+\.so"
)
_ALIASES = {"libpyg": "pyg_lib", "cumm": "spconv", "flash_attn_2_cuda": "flash_attn"}
_UNITS = {"K": 2**-20, "M": 2**-10, "G": 1, "T": 2**10, "P": 2**20, "E": 2**30}
#: No GPU has this many GiB, and no honest batch asks for them.
ABSURD_GIB = 1000


class Diagnosis(NamedTuple):
    error: LogError | None = None
    causes: tuple[str, ...] = ()
    upstream: str | None = None


def _frames(hit: Hit) -> str:
    """The traceback that ends at this line. An assert is printed before its traceback, so look ahead for that."""
    _, header, frames = hit.before.rpartition("most recent call last")
    if header and not re.search(r"^\W*[\w.]+(?:Error|Exception): .*\n(?:.*\n){6}", frames, re.MULTILINE):
        return frames
    if "Assertion" in hit.text:
        return re.split(r"\w(?:Error|Exception): ", hit.after.partition("most recent call last")[2])[0]
    return "\n".join(line for line in hit.before.splitlines()[-12:] if "File " in line)


def _libraries(hit: Hit) -> list[str]:
    """Those that the line or its frames name, the innermost first."""
    # Only what follows site-packages counts: an environment or a project may be named after a library.
    paths = [re.split(r"-packages[/\\]", path)[-1] for path in _FRAME.findall(_frames(hit))]
    line = re.sub(r"\S*-packages[/\\]", "", hit.text)
    words = [word for text in (line, *reversed(paths)) for word in re.findall(r"\w+", text.lower().replace("-", "_"))]
    return list(dict.fromkeys(_ALIASES.get(word, _LIBRARIES[word]) for word in words if word in _LIBRARIES))


def _applies(hit: Hit) -> bool:
    wanted = hit.signature.library.split() if hit.signature else []
    if wanted == [INSTALLED]:  # in the user's own code, the same message is more likely a typing mistake
        callers = [path for path in _FRAME.findall(_frames(hit)) if not re.search(r"[/\\]torch[/\\]__init__", path)]
        return "-packages" in "".join(callers[-1:])
    if wanted == [COMPILED]:
        return bool(
            _libraries(hit) or re.search(r"\bops\b|unknown location|circular import|\w_cuda\.", _frames(hit) + hit.text)
        )
    return not wanted or any(name in wanted for name in _libraries(hit))


def _first_real(hits: list[Hit]) -> Hit | None:
    """An error beats whatever came before it: a log often has warnings, and tracebacks that were handled."""
    errors = [hit for hit in hits if hit.level == Level.ERROR]
    vague = [hit for hit in hits if hit.level == Level.VAGUE]
    if not errors and vague and not vague[0].signature:
        # The exception's message may go on below it, and say what it is there.
        return next(
            (hit for hit in vague[1:] if hit.line <= vague[0].line + 2 and not vague[0].text.partition(":")[2].strip()),
            vague[0],
        )
    return next(iter(errors or vague or hits), None)


def diagnose(found: list[Hit]) -> Diagnosis:
    hits = list(filter(_applies, found))
    first = _first_real(hits)
    if not first:
        return Diagnosis()
    libraries = _libraries(first)
    compiled = [name for name in libraries if name != "torch_geometric"]
    error = LogError(first.line, first.text[:600], next(iter(compiled or libraries), None))
    if not first.signature:
        return Diagnosis(error)
    last_frames = re.sub(r".*[/\\]torch[/\\].*\n.*", "", _frames(first))[-600:] + first.text
    in_extension = bool(_runs_kernels(first, compiled) or _OWN_KERNEL.search(last_frames))
    causes = ((in_extension and first.signature.in_extension) or first.signature.causes).split()
    if "out-of-memory" in causes or "host-out-of-memory" in causes:
        causes = _by_the_numbers(first.text + first.after[:400], causes, in_extension and "out-of-memory" in causes)
    # Another line may single out one of these causes, as a warning about this GPU does for a missing kernel image.
    named = [hit.signature.causes.split() for hit in hits if hit.signature and hit.line != first.line]
    singled = [others[0] for others in named if others[0] in causes and len(others) < len(causes)]
    return Diagnosis(error, tuple(dict.fromkeys([*singled[:1], *causes])), first.signature.upstream)


def _runs_kernels(hit: Hit, compiled: list[str]) -> bool:
    """Frameworks such as torchvision and mmcv also hold plain models and training loops. Those frames do not count."""
    frameworks = ("torchvision", "mmcv", "mmdet3d", "pcdet", "detectron2", "deepspeed", "vllm", "apex", "torchaudio")
    in_ops = re.search(
        r"[/\\](?:ops|layers|extension|_extension|ext_loader|_custom_ops)\b|\.so\b", _frames(hit)[-500:] + hit.text
    )
    return any(name not in frameworks or in_ops for name in compiled)


def _gib(pattern: str, text: str) -> float | None:
    found = re.search(pattern.replace("SIZE", r"(\d+(?:\.\d+)?) ?([KMGTPE]i?B|bytes)"), text)
    return float(found[1]) * _UNITS.get(found[2][0], 2**-30) if found else None


def _by_the_numbers(text: str, causes: list[str], in_extension: bool) -> list[str]:
    asked = _gib(r"[Tt]ried to allocate (?:more than )?SIZE", text) or 0
    total = _gib(r"SIZE total capacity", text) or _gib(r"total capac\w+ of SIZE", text)
    ours = _gib(r"SIZE already allocated", text) or _gib(r"SIZE is allocated by PyTorch", text) or 0
    free = _gib(r"SIZE (?:is )?free", text)
    if in_extension and asked > (total or 16):  # an extension whose kernel never ran computes sizes from garbage
        return ["extension-missing-arch", "size-from-data", *(causes if asked < ABSURD_GIB else [])]
    if asked >= ABSURD_GIB:
        return ["size-from-data", "extension-missing-arch"]
    if total and free is not None and ours + free + asked < total / 2:
        return ["gpu-shared", "out-of-memory"]
    return causes
