"""Reads from an error the module, the name or the file that a check can look for on this machine."""

import re

from ..model.whereabouts import Lost
from .hits import Hit

_QUOTED_PATH = re.compile(r"""(?:: b?|name = )['"]([^'"\0]{1,400})['"]""")
_MODULES_FILE = re.compile(r"\(([^()\0]{1,400}\.py)\)$")
_MOST_FRAMES = 100


def read(hit: Hit) -> Lost | None:
    frames = [(frame.path, frame.code) for frame in hit.frames.frames[-_MOST_FRAMES:]]
    missing, message = hit.frames.missing, hit.frames.message
    if not missing:
        path = _QUOTED_PATH.search(message) if "FileNotFoundError" in message or "No such file" in message else None
        return Lost(frames, path=path[1].replace("\\\\", "\\")) if path else None
    if missing.kind == "module":
        statement = hit.raised.statement if hit.raised else ""
        imported = re.match(rf"from {re.escape(missing.owner)}\S* import \(?(\w+)", statement)
        is_published = bool(hit.frames.known.distribution(hit.frames.provider))
        as_a_module = any("runpy" in frame.path for frame in (hit.raised.frames if hit.raised else ()))
        return Lost(frames, missing.owner, imported[1] if imported else "", True, is_published, "", as_a_module)
    if missing.kind == "member" and missing.owner:
        file = _MODULES_FILE.search(message)
        return Lost(frames, missing.owner, missing.name, path=file[1] if file else "")
    return None
