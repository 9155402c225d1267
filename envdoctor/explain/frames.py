"""Reads the traceback of a hit: which libraries were running, and whether their kernels were."""

import functools
import itertools
import re

from .catalog import COMPILED_CODE, INSTALLED_PACKAGE, Catalog
from .logs import Hit

_HEADER = "most recent call last"
# A pattern that starts with a run of characters is tied to the start of that run, or it would take quadratic time.
_SOURCE_PATH = re.compile(r"""(?<![^\s"'])[^\s"'/\\]*[/\\][^\s"']+\.(?:pyx?|so|cu|cpp|hpp|h)\b""")
_UP_TO_PACKAGES = re.compile(r"(?<!\S)\S*-packages[/\\]")
_EXCEPTION_LINE = re.compile(r"\W*\w[\w.]*(?:Error|Exception): ")
_EXCEPTION_NAME = re.compile(r"\w(?:Error|Exception): ")
_IN_TORCH = re.compile(r"[/\\]torch[/\\]")
_TORCH_ITSELF = re.compile(r"[/\\]torch[/\\]__init__")
#: A call into some package's own compiled module, or a path where such packages keep them.
_OWN_KERNEL = re.compile(
    r"(?<!torch)\.?\b(?:_C|_ext|\w+_cuda|\w+_ext|_backend|ext_module)\.\w+\(|[/\\]ops[/\\]\w|\w\.cpython-[\w-]+\.so"
)
#: Where a framework keeps its kernels.
_KERNEL_FOLDER = re.compile(r"[/\\](?:ops|layers|extension|_extension|ext_loader|_custom_ops)\b|\.so\b")
#: What goes with the failed import of a compiled module that was never built.
_SIGNS_OF_COMPILED_CODE = re.compile(r"\bops\b|unknown location|circular import|\w_cuda\.")


def _traceback(hit: Hit) -> str:
    """The one that ends at the hit. A kernel's assert is printed before its traceback, so look ahead for that."""
    _, header, frames = hit.before.rpartition(_HEADER)
    ended_earlier = any(map(_EXCEPTION_LINE.match, frames.split("\n")[:-7]))  # a message may take several lines
    if header and not ended_earlier:
        return frames
    if "Assertion" in hit.text:
        return _EXCEPTION_NAME.split(hit.after.partition(_HEADER)[2], maxsplit=1)[0]
    return "\n".join(line for line in hit.before.splitlines()[-12:] if "File " in line)


class Frames:
    def __init__(self, hit: Hit, known: Catalog) -> None:
        self._line = hit.text
        self._known = known
        self._text = _traceback(hit)
        self._paths: list[str] = _SOURCE_PATH.findall(self._text)

    @functools.cached_property
    def libraries(self) -> list[str]:
        """Those that the line or its frames name, the innermost first."""
        names = []
        for text in (self._line, *reversed(self._paths)):
            # Only what follows site-packages counts: an environment or a project may be named after a library.
            words = re.findall(r"\w+", _UP_TO_PACKAGES.sub("", text).lower().replace("-", "_"))
            names += [self._known.spellings[word] for word in words if word in self._known.spellings]
        return list(dict.fromkeys(names))

    @property
    def extensions(self) -> list[str]:
        return [name for name in self.libraries if self._known.is_a(name, "extension")]

    def depth_of(self, places: tuple[str, ...]) -> int | None:
        """How many libraries lie between the error and one of a signature's `only_in`. None if it is in none."""
        for depth, name in enumerate(self.libraries):
            if name in places or any(kind in places for kind in self._known.libraries[name].kinds):
                return depth
        if INSTALLED_PACKAGE in places and self._caller_is_installed():
            return len(self.libraries)
        if COMPILED_CODE in places and (self.libraries or _SIGNS_OF_COMPILED_CODE.search(self._text + self._line)):
            return len(self.libraries)
        return None

    def _caller_is_installed(self) -> bool:
        """In the user's own code, the same message is more likely a typing mistake."""
        callers = [path for path in self._paths if not _TORCH_ITSELF.search(path)]
        return bool(callers) and "-packages" in callers[-1]

    def in_extension(self) -> bool:
        """Whether compiled code other than torch's was running."""
        if any(not self._known.is_a(name, "framework") for name in self.extensions):
            return True
        if self.extensions and _KERNEL_FOLDER.search(self._text[-500:] + self._line):
            return True
        return bool(_OWN_KERNEL.search(self._outside_torch()[-600:] + self._line))

    def _outside_torch(self) -> str:
        """The traceback without torch's own frames, each of which is a path and then a line of code."""
        pairs = itertools.pairwise(["", *self._text.split("\n")])
        return "\n".join(line for above, line in pairs if not _IN_TORCH.search(above + line))
