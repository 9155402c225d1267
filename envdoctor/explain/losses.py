"""Reads from an error the module, the name, the definition or the file that a check can look for on this machine."""

import re

from ..model.whereabouts import Lost, Misfit
from .hits import Hit

_QUOTED_PATH = re.compile(r"""(?:: b?|name = )['"]([^'"\0]{1,400})['"]""")
_MODULES_FILE = re.compile(r"\(([^()\0]{1,400}\.py)\)(?:$|\. Did you mean)")
#: In the last frames: the file was to be written or started, and so another file of its name is of no use.
_NOT_READING = (
    r"""(?i)['"][wax][bt+]{0,2}['"]|save|dump|write|export|to_csv|shutil|mkdir|makedirs|rename|replace\(|symlink"""
    r"|subprocess|os\.exec"
)
_MOST_FRAMES = 100
#: The signatures that cannot tell the project's own mistake from a package of another version.
_OF_A_MISFIT = (
    "wrong-arguments", "argument-left-out", "call-does-not-fit", "object-lacks-an-attribute", "own-attribute-never-set",
)  # fmt: skip
_CALL = re.compile(
    r"(?<![\w.])(?:(\w{1,80})\.)?(\w{1,80})\(\) (?:got an unexpected keyword argument '(\w+)'"
    r"|missing \d+ required positional arguments?: '(\w+)'|takes (?:from \d+ to )?(\d{1,3}) positional)"
)


def read(hit: Hit) -> Lost | None:
    frames = [(frame.path, frame.code) for frame in hit.frames.frames[-_MOST_FRAMES:]]
    missing, message = hit.frames.missing, hit.frames.message
    is_a_keyword_of_a_package = hit.name == "name-not-in-this-version" and missing and missing.kind == "keyword"
    if hit.name in _OF_A_MISFIT or is_a_keyword_of_a_package:
        misfit = _misfit(hit)
        return Lost(frames, misfit=misfit) if misfit else None
    if not missing:
        path = _QUOTED_PATH.search(message) if "FileNotFoundError" in message or "No such file" in message else None
        was_read = path and not hit.frames.are_at(_NOT_READING)
        return Lost(frames, file=path[1].replace("\\\\", "\\")) if path and was_read else None
    if missing.kind == "module" and hit.raised:
        imported = re.match(rf"from {re.escape(missing.owner)}\S* import \(?(\w+)", hit.raised.statement)
        return Lost(
            frames,
            module=missing.owner,
            name=imported[1] if imported else "",
            is_module_missing=True,
            is_published=bool(hit.frames.known.distribution(hit.frames.provider)),
            ran_as_a_module=any("runpy" in frame.path for frame in hit.raised.frames),
        )
    if missing.kind == "member" and missing.owner:
        file = _MODULES_FILE.search(message)
        return Lost(frames, module=missing.owner, name=missing.name, module_path=file[1] if file else "")
    return None


def _misfit(hit: Hit) -> Misfit | None:
    frames, missing = hit.frames, hit.frames.missing
    if call := _CALL.search(frames.message):
        owner, function, refused, left_out, most = call.groups(default="")
        called_by = next((frame.package or "" for frame in reversed(frames.frames) if not frame.hands_on), "")
        return Misfit(frames.calling.code, owner, function, refused, left_out, int(most) if most else None, called_by)
    if not missing or missing.kind != "attribute" or not missing.owner.isidentifier() or not frames.in_own_code:
        return None
    # Python's own suggestion also knows what the class inherits.
    knows_better = "Did you mean" in frames.message or "type object" in frames.message
    return None if knows_better else Misfit(frames.calling.code, missing.owner, attribute=missing.name)
