"""Where an error happened: in which libraries, in whose code, and whether an extension's kernels were running."""

import functools
import re

from . import changes, names
from .catalog import Catalog, Change
from .tracebacks import UP_TO_PACKAGES, Frame, installed_package

#: The folder of a home or an environment, which may be named after a library.
NAMED_BY_THE_USER = re.compile(r"[/\\](?:envs|home|Users)[/\\][^/\\\s]+")
_BINARY = re.compile(r"(?<!\S)\S+\.(?:so|pyd|dylib)\b")
#: A call into some package's own compiled module, or a path where such packages keep them.
_OWN_KERNEL = re.compile(
    r"(?<!torch)\.?\b(?:_C|_ext|\w+_cuda|\w+_ext|_backend|ext_module)\.\w+\(|[/\\]ops[/\\]\w|\w\.cpython-[\w-]+\.so"
)
#: Where a framework keeps its kernels.
_KERNEL_FOLDER = re.compile(r"[/\\](?:ops|layers|extension|_extension|ext_loader|_custom_ops)\b|\.so\b")
#: Where a project keeps an extension beside its setup.py.
_EXTENSION_FOLDER = re.compile(r"(?i)(?<![a-z])(?:ops|extensions?|csrc|cuda|package|wrappers|pointnet|knn|dcn|nms|iou)")
#: A package in a list of versions.
_LISTED = re.compile(r"""(?<![\w-])[\w-]{1,40}[=: '"]{1,20}v?\d+\.\d""")
#: Below a frame, what is neither another frame nor the exception or its raising.
_SOURCE_LINE = re.compile(r"(?!File |raise |\w*(?:Error|Exception))[A-Za-z_]")
#: Python 3.9 and later show a script's path from the file system's root, so only a folder's name tells.
_BELOW_THE_ROOT = re.compile(
    r"(?:^(?:\./)?\w[\w-]*|[/\\](?:tools|scripts?|examples?|demos?|tests?|apps|experiments|benchmarks?))[/\\][\w-]+\.py$"
)
#: Any code may have asked for that module or package, so a library that is named nearby has no part in it.
_NAMES_ITS_SUBJECT = re.compile(r"No module named|satisfies the requirement|No matching distribution")
_LONGEST_STATEMENT = 120
#: These run other people's code, or raise on its behalf.
_GO_BETWEENS = {
    "torch",
    "pip",
    "setuptools",
    "_distutils_hack",
    "pkg_resources",
    "wheel",
    "numpy",
    "IPython",
    "Cython",
    "tqdm",
}


class Frames:
    def __init__(
        self,
        message: str,
        frames: tuple[Frame, ...],
        building: str | None,
        known: Catalog,
        around: str = "",
        raising: str = "",
    ) -> None:
        """`building` is the package whose build the log shows, `around` the text near the message, and `raising` the
        source line that raised it."""
        self.message = message
        self._around = around
        self._raising = raising
        self._all = frames
        self.paths = [frame.path for frame in frames]
        self.frames = [frame for frame in frames if not frame.is_standard_library]  # the outermost first
        self.building = building
        self.known = known

    def named_in(self, text: str) -> list[str]:
        # Only what follows site-packages counts: an environment or a project may be named after a library.
        text = NAMED_BY_THE_USER.sub("", UP_TO_PACKAGES.sub("", text))
        words = re.findall(r"\w+", text.lower().replace("-", "_"))
        return [self.known.spellings[word] for word in words if word in self.known.spellings]

    @functools.cached_property
    def libraries(self) -> list[str]:
        """Those that the message, the frames or the build name, the innermost first."""
        found = self.named_in(self.message)
        for frame in reversed(self.frames[-60:]):
            found += self.named_in(frame.path) if re.search(r"[/\\]", frame.path) else []
        found += self.named_in(self.building or "")
        if not found and not self.frames and _NAMES_ITS_SUBJECT.search(self.message):
            return []
        if not found:
            found = self.named_in(self.frames[-1].code if self.frames else _LISTED.sub("", self._around))
        return list(dict.fromkeys(found))

    @property
    def extensions(self) -> list[str]:
        return [name for name in self.libraries if self.known.is_a(name, "extension")]

    @functools.cached_property
    def missing(self) -> names.Missing | None:
        return names.missing(self.message, self._raising)

    @property
    def missing_module(self) -> str | None:
        return self.missing.owner if self.missing and self.missing.kind == "module" else None

    @functools.cached_property
    def change(self) -> Change | None:
        """The one between versions that accounts for the missing name."""
        missing = self.missing
        if missing and "." not in missing.owner and "(unknown location)" in self.message:
            return None  # a bare folder has none of the package's names
        if missing and missing.kind == "attribute" and self.are_at(r"torch/nn/modules/module\.py.*\n?.*$"):
            return changes.find(missing._replace(owner="Module"), self.known) or changes.find(missing, self.known)
        return changes.find(missing, self.known)

    @functools.cached_property
    def compiled_name(self) -> str | None:
        return names.compiled(self.message, f"{self._raising}\n{self._around}")

    @property
    def module(self) -> str | None:
        """The one that lacks the name or is missing itself, or the package of the class or the function that does."""
        if not self.missing:
            return None
        top, _, rest = self.missing.owner.partition(".")
        if self.missing.kind in ("module", "member"):
            return self.missing.owner or None
        is_a_package = rest and (top.lower() in self.known.spellings or self.known.distribution(top))
        package = top if is_a_package else self.known.providers.get(top)
        # An object of torch's that lacks an attribute is nearly always the wrong object, and not of another version.
        return None if (package, self.missing.kind) == ("torch", "attribute") else package

    @property
    def provider(self) -> str:
        """The top level of that module."""
        return (self.module or "").partition(".")[0]

    @functools.cached_property
    def _calling_frame(self) -> Frame | None:
        """The innermost that is not a go-between's, nor in the module that the message finds fault with."""
        passed_over = _GO_BETWEENS | {self.provider}
        frames = self.frames
        if "() " in self.message and "TypeError" in self.message:
            frames = [frame for frame in frames if not frame.hands_on] or frames
        return next((frame for frame in reversed(frames) if frame.package not in passed_over), None)

    @property
    def calling(self) -> Frame:
        """That frame, or an empty one."""
        return self._calling_frame or Frame("", "")

    @property
    def caller(self) -> str | None:
        """The installed package whose code failed."""
        return self.calling.package

    @property
    def in_own_code(self) -> bool:
        return self._calling_frame is not None and not self.caller

    @property
    def raised_in(self) -> str | None:
        """The installed package of the innermost frame, whichever it is."""
        return self.frames[-1].package if self.frames else None

    @property
    def place(self) -> str | None:
        """The function and the file that failed, or that called torch or NumPy when those did."""
        frame = self.calling
        if not frame.path.endswith(".py"):
            return None
        return f"{frame.function} of {frame.file}" if frame.function and not frame.is_import else frame.file

    @property
    def statement(self) -> str | None:
        """The source line of that frame, where the traceback shows a whole one."""
        code = self._calling_frame.code if self._calling_frame else self._raising
        code += "...)" if code.endswith("(") and code.count("(") == code.count(")") + 1 else ""
        is_whole = code.count("(") == code.count(")") and _SOURCE_LINE.match(code)
        return code if is_whole and len(code) <= _LONGEST_STATEMENT else None

    def are_at(self, pattern: str) -> bool:
        """Whether a regular expression is found in the last frames, each written as `path in function: code`."""
        last = [f"{each.short_path[-80:]} in {each.function}: {each.code[:200]}" for each in self._all[-4:]]
        if self._raising and not any(each.code == self._raising for each in self._all[-1:]):
            last.append(self._raising[:200])
        return bool(re.search(pattern, "\n".join(last).replace("\\", "/")))

    @property
    def suspect(self) -> str | None:
        """The package that a fault of the install would most likely be in."""
        for binary in _BINARY.findall(self.message):
            package = installed_package(binary)
            if package and package not in ("torch", "nvidia"):
                return self.known.spellings.get(package.lower(), package)
        return next(iter(self.extensions), None) or self.building or self.caller or next(iter(self.libraries), None)

    @property
    def own_line(self) -> str | None:
        """The last place in the user's own code, as train.py:8."""
        own = [frame for frame in self.frames if frame.line and not frame.package and not frame.path.endswith(".pyx")]
        return f"{own[-1].file}:{own[-1].line}" if own else None

    @property
    def importing_folder(self) -> str | None:
        """The project's folder that a missing module was looked for in, or whose file tried to import it."""
        if self.caller:
            return None
        if self.missing and "." in self.missing.owner and "cannot import name" in self.message:
            return self.missing.owner.replace(".", "/")
        folder = "/".join(self.calling.folders[-2:])
        return folder if self.calling.is_import and _EXTENSION_FOLDER.search(folder) else None

    @property
    def is_in_a_script_below_the_root(self) -> bool:
        """Whether the only frame is that of a script such as tools/train.py."""
        return len(self.frames) == 1 and bool(_BELOW_THE_ROOT.search(self.frames[0].path)) and not self.raised_in

    @property
    def imported_at_a_prompt(self) -> str | None:
        """The package whose import, typed at Python's prompt or given to `python -c`, began the traceback."""
        if len(self.frames) < 2 or self.frames[0].path not in ("<stdin>", "<string>"):
            return None
        return next(reversed(self.frames[1].folders), None) if self.frames[1].file == "__init__.py" else None

    @property
    def innermost_text(self) -> str:
        """The last frames outside torch, and the message."""
        outside_torch = [frame for frame in self.frames if not re.search(r"[/\\]torch[/\\]", frame.path)]
        return "\n".join(f"{frame.path}\n{frame.code}" for frame in outside_torch[-3:]) + self.message

    def in_extension(self) -> bool:
        """Whether compiled code other than torch's was running."""
        if any(not self.known.is_a(name, "framework") for name in self.extensions):
            return True
        innermost = self.innermost_text
        return bool(_OWN_KERNEL.search(innermost) or (self.extensions and _KERNEL_FOLDER.search(innermost)))
