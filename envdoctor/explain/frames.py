"""Where an error happened: in which libraries, in whose code, and whether an extension's kernels were running."""

import functools
import re
import sys

from . import changes, names
from .catalog import Catalog, Change, Place
from .tracebacks import Frame, installed_package

_UP_TO_PACKAGES = re.compile(r"(?<!\S)\S*-packages[/\\]")
#: The folder of a home or an environment, which may be named after a library.
_NAMED_BY_THE_USER = re.compile(r"[/\\](?:envs|home|Users)[/\\][^/\\\s]+")
_HOME = re.compile(r"""(?<![\w/.])(?:/home/[^/\s'"]+|/Users/[^/\s'"]+|/root)\b""")
_BINARY = re.compile(r"(?<!\S)\S+\.(?:so|pyd|dylib)\b")
#: A call into some package's own compiled module, or a path where such packages keep them.
_OWN_KERNEL = re.compile(
    r"(?<!torch)\.?\b(?:_C|_ext|\w+_cuda|\w+_ext|_backend|ext_module)\.\w+\(|[/\\]ops[/\\]\w|\w\.cpython-[\w-]+\.so"
)
#: Where a framework keeps its kernels.
_KERNEL_FOLDER = re.compile(r"[/\\](?:ops|layers|extension|_extension|ext_loader|_custom_ops)\b|\.so\b")
#: What goes with the failed import of a compiled module that was never built.
_SIGNS_OF_COMPILED_CODE = re.compile(r"\bops\b|unknown location|circular import|\w_cuda\.")
#: A package in a list of versions.
_LISTED = re.compile(r"""(?<![\w-])[\w-]{1,40}[=: '"]{1,20}v?\d+\.\d""")
_DATA_CODE = re.compile(
    r"(?i)datasets?[/\\.]|loader|loading|create_data|convert|preprocess|_data_utils|pipelines[/\\]|__getitem__"
)
#: Below a frame, what is neither another frame nor the exception or its raising.
_SOURCE_LINE = re.compile(r"(?!File |raise |\w*(?:Error|Exception))[A-Za-z_]")
_LONGEST_STATEMENT = 120
#: These run other people's code, or raise on its behalf.
_GO_BETWEENS = {"torch", "pip", "setuptools", "_distutils_hack", "pkg_resources", "wheel", "numpy", "IPython"}


def _is_a_checkouts(binary: str) -> bool:
    return "/" in binary and not installed_package(binary) and not re.search(r"/lib[^/]*$", binary)


def _plain(name: str) -> str:
    return re.sub(r"-(?:main|master)$|[-_]", "", name.lower())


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
        self._message = message
        self._around = around
        self._raising = raising
        self._all = frames
        self._frames = [frame for frame in frames if not frame.is_standard_library]
        self._building = building
        self._known = known

    def _named_in(self, text: str) -> list[str]:
        # Only what follows site-packages counts: an environment or a project may be named after a library.
        text = _NAMED_BY_THE_USER.sub("", _UP_TO_PACKAGES.sub("", text))
        words = re.findall(r"\w+", text.lower().replace("-", "_"))
        return [self._known.spellings[word] for word in words if word in self._known.spellings]

    @functools.cached_property
    def libraries(self) -> list[str]:
        """Those that the message, the frames or the build name, the innermost first."""
        found = self._named_in(self._message)
        for frame in reversed(self._frames[-60:]):
            found += self._named_in(frame.path) if re.search(r"[/\\]", frame.path) else []
        found += self._named_in(self._building or "")
        if not found and not self._frames and "No module named" in self._message:
            return []  # any code may have imported it
        if not found:
            found = self._named_in(self._frames[-1].code if self._frames else _LISTED.sub("", self._around))
        return list(dict.fromkeys(found))

    @property
    def extensions(self) -> list[str]:
        return [name for name in self.libraries if self._known.is_a(name, "extension")]

    @functools.cached_property
    def missing(self) -> names.Missing | None:
        return names.missing(self._message, self._raising)

    @functools.cached_property
    def change(self) -> Change | None:
        """The one between versions that accounts for the missing name."""
        return changes.find(self.missing, self._known)

    @property
    def module(self) -> str | None:
        """The one that lacks the name or is missing itself, or the package of the class or the function that does."""
        if not self.missing:
            return None
        top, _, rest = self.missing.owner.partition(".")
        if self.missing.kind in ("module", "member"):
            return self.missing.owner or None
        is_a_package = rest and (top.lower() in self._known.spellings or self._known.distribution(top))
        return top if is_a_package else self._known.providers.get(top)

    @property
    def provider(self) -> str:
        """The top level of that module."""
        return (self.module or "").partition(".")[0]

    @functools.cached_property
    def _calling_frame(self) -> Frame | None:
        """The innermost that is not a go-between's, nor in the module that the message finds fault with."""
        passed_over = _GO_BETWEENS | {self.provider}
        return next((frame for frame in reversed(self._frames) if frame.package not in passed_over), None)

    @property
    def caller(self) -> str | None:
        """The installed package whose code failed."""
        return self._calling_frame.package if self._calling_frame else None

    @property
    def in_own_code(self) -> bool:
        return self._calling_frame is not None and not self.caller

    @property
    def raised_in(self) -> str | None:
        """The installed package of the innermost frame, whichever it is."""
        return self._frames[-1].package if self._frames else None

    @property
    def place(self) -> str | None:
        """The function and the file that failed, or that called torch or NumPy when those did."""
        frame = self._calling_frame
        if not frame or not frame.path.endswith(".py"):
            return None
        file = re.split(r"[/\\]", frame.path)[-1]
        return f"{frame.function} of {file}" if frame.function and not frame.is_import else file

    @property
    def statement(self) -> str | None:
        """The source line of that frame, where the traceback shows a whole one."""
        code = self._calling_frame.code if self._calling_frame else self._raising
        is_whole = code.count("(") == code.count(")") and _SOURCE_LINE.match(code)
        return code if is_whole and len(code) <= _LONGEST_STATEMENT else None

    def are_at(self, pattern: str) -> bool:
        """Whether a regular expression is found in the last frames, each written as `path in function: code`."""
        last = [
            f"{_UP_TO_PACKAGES.sub('', each.path)[-80:]} in {each.function}: {each.code[:200]}"
            for each in self._all[-4:]
        ]
        if self._raising and not any(each.code == self._raising for each in self._all[-1:]):
            last.append(self._raising[:200])
        return bool(re.search(pattern, "\n".join(last).replace("\\", "/")))

    @property
    def suspect(self) -> str | None:
        """The package that a fault of the install would most likely be in."""
        for binary in _BINARY.findall(self._message):
            package = installed_package(binary)
            if package and package not in ("torch", "nvidia"):
                return self._known.spellings.get(package.lower(), package)
        return next(iter(self.extensions), None) or self._building or self.caller or next(iter(self.libraries), None)

    def depth_of(self, places: tuple[str, ...]) -> int | None:
        """How many libraries lie between the error and one of a signature's `only_in`. None if it is in none."""
        for depth, name in enumerate(self.libraries):
            if name in places or any(kind in places for kind in self._known.libraries[name].kinds):
                return depth
        return len(self.libraries) if any(self._is_in(place) for place in places) else None

    def _is_in(self, place: Place | str) -> bool:
        calling = self._calling_frame or Frame("", "")
        match place:
            case "installed-package":  # in the user's own code, the same message is more likely a typing mistake
                return bool(self.caller)
            case "installed-module":
                return self._module_is_installed()
            case "standard-module":
                return self.provider in sys.stdlib_module_names
            case "unknown-module":
                is_standard = self.provider in sys.stdlib_module_names
                return bool(self.module) and not is_standard and not self._module_is_installed()
            case "project-folder":
                return self._is_in_folder_of_module()
            case "package-itself":
                return self._is_within_module() and bool(self.raised_in)
            case "own-checkout":
                is_whole_package = "No module named" in self._message and "." not in (self.module or "")
                return self._is_within_module() and not self.raised_in and not is_whole_package
            case "missing-submodule":
                return "." in (self.module or "")
            case "compiled-library":
                kinds = [self._known.libraries[name].kinds for name in self._named_in(calling.path)]
                return any("extension" in each and "framework" not in each for each in kinds)
            case "compiled-code":
                return bool(self.libraries or _SIGNS_OF_COMPILED_CODE.search(self._last(3) + self._message))
            case "being-imported":
                return any(each.is_import and each.package for each in self._frames[-4:])
            case "extension-being-imported":
                return calling.is_import and self._known.is_a(self.caller or "", "extension")
            case "another-home":
                ours = {home for each in self._all for home in _HOME.findall(each.path)}
                return bool(ours) and any(home not in ours for home in _HOME.findall(self._message))
            case "own-class":
                return self.in_own_code and self._is_of_own_class(calling)
            case "deep-in-a-package":
                return bool(self.caller) and sum(each.package == self.caller for each in self._frames[-6:]) > 1
            case "data-loading":
                return bool(_DATA_CODE.search(f"{_UP_TO_PACKAGES.sub('', calling.path)[-60:]} {calling.function}"))
            case "setup-script":
                return bool(self._building) or calling.path.endswith("setup.py")
        return False

    def _is_within_module(self) -> bool:
        """Whether the code that failed belongs to the very package that the message finds fault with."""
        if not self.module or not self._frames:
            return False
        top = self.provider
        if self.raised_in:
            return self.raised_in == top
        is_known = top.lower() in self._known.spellings or self._known.distribution(top)
        return bool(is_known or "No module named" in self._message) and top in re.split(r"[/\\]", self._frames[-1].path)

    def _is_of_own_class(self, calling: Frame) -> bool:
        """It is `self`, or a file is named after it. A private name is more likely that of a package's base class."""
        if not self.missing or self.missing.kind != "attribute" or self.missing.name.startswith("_"):
            return False
        files = {
            _plain(re.split(r"[/\\]", each.path)[-1].removesuffix(".py")) for each in self._frames if not each.package
        }
        return f"self.{self.missing.name}" in calling.code or _plain(self.missing.owner) in files

    def _is_in_folder_of_module(self) -> bool:
        """A clone's folder is spelt more freely than its package, as in Point-Net-main for pointnet."""
        paths = [_NAMED_BY_THE_USER.sub("", frame.path) for frame in self._frames if not frame.package]
        folders = {_plain(folder) for path in paths for folder in re.split(r"[/\\]", path)[:-1]}
        return bool(self.module) and _plain(self.module or "") in folders

    @property
    def binary_is_in_a_checkout(self) -> bool:
        return any(_is_a_checkouts(each) for each in _BINARY.findall(self._message)[:1])

    def _module_is_installed(self) -> bool:
        if not self.module:
            return False
        if self.module == "torch" and self.missing and self.missing.kind == "member":  # most likely misspelt
            return bool(self.caller)
        top = self.provider
        return bool(
            self.caller or installed_package(self._message) or self._known.distribution(top) or self._named_in(top)
        )

    def _last(self, number: int) -> str:
        outside_torch = [frame for frame in self._frames if not re.search(r"[/\\]torch[/\\]", frame.path)]
        return "\n".join(f"{frame.path}\n{frame.code}" for frame in outside_torch[-number:])

    def in_extension(self) -> bool:
        """Whether compiled code other than torch's was running."""
        if any(not self._known.is_a(name, "framework") for name in self.extensions):
            return True
        innermost = self._last(3) + self._message
        return bool(_OWN_KERNEL.search(innermost) or (self.extensions and _KERNEL_FOLDER.search(innermost)))
