"""Where an extension that a project builds for itself lies, as far as the message and the frames show it."""

import re

from .frames import Frames
from .tracebacks import Frame, installed_package

#: A file that Python has loaded or imported from, as a message gives it.
_PATH = re.compile(r"(?:(?<![\w./~-])/|\b[A-Z]:\\)[^\s:'\"(),]{1,400}(?:\.so|\.pyd|__init__\.py)\b")
_NOT_A_PROJECTS = re.compile(r"[/\\]lib[^/\\]*\.so$|torch_extensions|^/(?:usr|lib)\b|/lib/python\d|^/[^/]*/[^/]*$")
_NOT_A_CLONE = re.compile(r"[/\\](?:src|lib|python|root|(?:home|Users)[/\\][^/\\]+)$")
_EGG = re.compile(r"[/\\](\w{1,80})-\d[\w.+-]{0,100}\.egg[/\\]")


def read(frames: Frames, package: str | None) -> dict[str, str | None]:
    """`checkout` is set if Python imports it from its source folder, so that it has to be built in place."""
    if egg := _EGG.search(frames.message):
        named_alike = (_down_to(each.path, egg[1], inclusive=True) for each in frames.frames if not each.package)
        return {"egg": egg[1], "is_an_egg": "", "source_folder": next(filter(None, named_alike), None)}
    path = _imported_from(frames, package)
    if path is None:
        return {}
    clone = _down_to(path, package, inclusive=False) if package else None
    if clone and _NOT_A_CLONE.search(clone):
        clone = None
    folder = re.sub(r"[/\\][^/\\]*$", "", path) if path else None
    return {
        "checkout": "",
        "source_folder": clone,
        "package_folder": clone and package,
        "imported_from": folder,
        "started_in_it": "" if package and frames.imported_at_a_prompt == package else None,
    }


def _imported_from(frames: Frames, package: str | None) -> str | None:
    """A file of the checkout. Empty where the log shows no path, and the package is not one that could be installed."""
    if installed_package(frames.message):
        return None
    if (found := _PATH.search(frames.message)) and not _NOT_A_PROJECTS.search(found[0]):
        return found[0]
    lacks_a_part = frames.compiled_name or (frames.missing and frames.missing.kind in ("module", "member"))
    if not lacks_a_part or frames.raised_in:
        return None
    innermost = frames.frames[-1] if frames.frames else Frame("", "")
    if package in innermost.folders:
        return innermost.path
    is_known = frames.known.distribution(frames.provider) or frames.named_in(frames.provider)
    return "" if "cannot import name" in frames.message and frames.provider and not is_known else None


def _down_to(path: str, folder: str, inclusive: bool) -> str | None:
    """The path up to the innermost folder of that name."""
    found = re.match(rf"(.+)[/\\]{re.escape(folder)}(?=[/\\])", path)
    if not found:
        return None
    return found[0] if inclusive else found[1]
