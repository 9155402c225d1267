"""Whether an error fits the `only_in` of a signature or a guess. catalog.py says what each place means."""

import re
import sys
from collections.abc import Callable

from . import headers, shapes
from .catalog import Place
from .frames import NAMED_BY_THE_USER, Frames
from .tracebacks import installed_package

_HOME = re.compile(r"""(?<![\w/.])(?:/home/[^/\s'"]+|/Users/[^/\s'"]+|/root)\b""")
#: What goes with the failed import of a compiled module that was never built.
_SIGNS_OF_COMPILED_CODE = re.compile(r"\bops\b|unknown location|circular import|\w_cuda\.")
_DATA_CODE = re.compile(
    r"(?i)datasets?[/\\.]|loader|loading|create_data|convert|preprocess|_data_utils|(?<!diffusers.)pipelines[/\\]|__getitem__"
)


def depth(frames: Frames, only_in: tuple[str, ...]) -> int | None:
    """How many libraries lie between the error and one of `only_in`. None if it is in none."""
    for between, name in enumerate(frames.libraries):
        if name in only_in or any(kind in only_in for kind in frames.known.libraries[name].kinds):
            return between
    fits = any(is_there(frames) for place, is_there in _PLACES.items() if place in only_in)
    return len(frames.libraries) if fits else None


def _is_standard_module(frames: Frames) -> bool:
    return frames.provider in sys.stdlib_module_names


def _is_installed_module(frames: Frames) -> bool:
    if not frames.module:
        return False
    if frames.missing and frames.missing.owner == "torch":  # in the user's own code, the name is most likely misspelt
        return bool(frames.caller)
    is_known = frames.known.distribution(frames.provider) or frames.named_in(frames.provider)
    return bool(frames.caller or installed_package(frames.message) or is_known)


def _is_unknown_module(frames: Frames) -> bool:
    return bool(frames.module) and not _is_standard_module(frames) and not _is_installed_module(frames)


def _is_imported_by_name(frames: Frames) -> bool:
    by_a_variable = re.search(r"""import_module\((?!['"][\w.]+['"][,)])""", frames.calling.code)
    return bool(by_a_variable) and frames.in_own_code and _is_unknown_module(frames)


def _is_named_like_the_module(frames: Frames) -> bool:
    """Its own import then leads back to it. A module of a package may have the name, and is not found first."""
    own = [each for each in frames.frames if not each.package and each.file == f"{frames.provider}.py"]
    imports_itself = rf"(?:import|from) {re.escape(frames.provider)}\b"
    is_found_first = own and (own[0] is frames.frames[0] or len(own) > 1) and not installed_package(frames.message)
    return bool(is_found_first) and any(re.match(imports_itself, each.code) for each in own)


def _is_own_checkout(frames: Frames) -> bool:
    if not frames.missing or not frames.module or not frames.frames or frames.raised_in:
        return False
    if frames.provider not in frames.frames[-1].folders or installed_package(frames.message):
        return False
    if frames.missing.kind == "module":
        return "." in frames.module
    if re.match(r"[A-Z]\w*[a-z]", frames.missing.name):  # a class is no submodule, and is not built
        return False
    return frames.provider.lower() in frames.known.spellings or bool(frames.known.distribution(frames.provider))


def _plain(name: str) -> str:
    """A clone's folder or a file is spelt more freely than its package or class: Point-Net-main for pointnet."""
    return re.sub(r"-(?:main|master)$|\.py$|[-_]", "", name.lower())


def _own_folders(frames: Frames) -> set[str]:
    own = [each._replace(path=NAMED_BY_THE_USER.sub("", each.path)) for each in frames.frames if not each.package]
    return {_plain(folder) for each in own for folder in each.folders}


def _is_project_folder(frames: Frames) -> bool:
    return bool(frames.module and _plain(frames.module) in _own_folders(frames))


def _is_installed_beside_its_clone(frames: Frames) -> bool:
    if not frames.provider or frames.provider not in (frames.raised_in, installed_package(frames.message)):
        return False
    if _was_cut(frames):
        return False
    return not _own_folders(frames).isdisjoint((_plain(frames.provider), "py" + _plain(frames.provider)))


def _was_cut(frames: Frames) -> bool:
    """Whether the paste has only the end of the last frame's path, from the folder of the package on."""
    if len(frames.frames) != 1:
        return False
    return frames.frames[0].folders[:1] == [frames.provider] == [installed_package(frames.message)]


def _is_own_class(frames: Frames) -> bool:
    """It is `self`, or a file is named after it. A private name is more likely that of a package's base class."""
    missing = frames.missing
    if not frames.in_own_code or not missing or missing.kind != "attribute" or missing.name.startswith("_"):
        return False
    files = {_plain(each.file) for each in frames.frames if not each.package}
    return f"self.{missing.name}" in frames.calling.code or _plain(missing.owner) in files


def _is_another_home(frames: Frames) -> bool:
    ours = {home for each in frames.frames for home in _HOME.findall(each.path)}
    return bool(ours) and any(home not in ours for home in _HOME.findall(frames.message))


def _is_deep_in_a_package(frames: Frames) -> bool:
    return bool(frames.caller) and sum(each.package == frames.caller for each in frames.frames[-6:]) > 1


def _is_compiled_library(frames: Frames) -> bool:
    kinds = [frames.known.libraries[name].kinds for name in frames.named_in(frames.calling.path)]
    return any("extension" in each and "framework" not in each for each in kinds)


def _is_extension_being_imported(frames: Frames) -> bool:
    return frames.calling.is_import and frames.known.is_a(frames.caller or "", "extension")


def _is_imported_on_torch(frames: Frames) -> bool:
    uses_torch = frames.raised_in == "torch" or re.search(r"\b(?:torch|aten|nn|F)\.", frames.calling.code)
    return bool(frames.caller and frames.calling.is_import and uses_torch)


def _is_data_loading(frames: Frames) -> bool:
    return bool(_DATA_CODE.search(f"{frames.calling.short_path[-60:]} {frames.calling.function}"))


_PLACES: dict[Place, Callable[[Frames], object]] = {
    "installed-package": lambda frames: frames.caller,
    "installed-module": _is_installed_module,
    "unknown-module": _is_unknown_module,
    "standard-module": _is_standard_module,
    "project-folder": _is_project_folder,
    "named-like-the-module": _is_named_like_the_module,
    "imported-by-name": _is_imported_by_name,
    "project-file": lambda frames: frames.frames and not frames.raised_in,
    "package-itself": lambda frames: frames.module and (frames.raised_in == frames.provider or _was_cut(frames)),
    "installed-beside-its-clone": _is_installed_beside_its_clone,
    "own-checkout": _is_own_checkout,
    "missing-submodule": lambda frames: "." in (frames.module or ""),
    "compiled-library": _is_compiled_library,
    "compiled-code": lambda frames: frames.libraries or _SIGNS_OF_COMPILED_CODE.search(frames.innermost_text),
    "being-imported": lambda frames: any(each.is_import and each.package for each in frames.frames[-4:]),
    "extension-being-imported": _is_extension_being_imported,
    "compiled-name": lambda frames: frames.compiled_name,
    "imported-on-torch": _is_imported_on_torch,
    "standard-name": lambda frames: headers.forgotten(frames.message),
    "system-header": lambda frames: headers.of_the_system(frames.message),
    "permuted-shape": lambda frames: shapes.permutation(frames.message),
    "another-home": _is_another_home,
    "own-class": _is_own_class,
    "deep-in-a-package": _is_deep_in_a_package,
    "data-loading": _is_data_loading,
    "setup-script": lambda frames: frames.building or frames.calling.path.endswith("setup.py"),
}
