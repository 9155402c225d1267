"""Whether a log shows packages from outside the environment that ran, or an install that went into another."""

import re

from .frames import Frames
from .logs import Log

_SITE = re.compile(r"(/[^\s\"':]{0,300}?/lib(?:64)?/python([23]\.\d{1,2})/(?:site|dist)-packages)/")
_STANDARD_LIBRARY = re.compile(r"/lib(?:64)?/python([23]\.\d{1,2})/(?!(?:site|dist)-packages)")
_AS_NUMPY_TELLS_IT = re.compile(r"The Python version is: Python ?(3\.\d{1,2})")
_USER_SITE = re.compile(
    r"/\.local/lib/python[\d.]{1,5}/site-packages/(\w+)|\\Roaming\\Python\\\w+\\site-packages\\(\w+)"
)
_OF_AN_ENVIRONMENT = re.compile(r"[/\\]envs[/\\][^/\\]+[/\\][Ll]ib[/\\]")


def read(frames: Frames, log: Log) -> dict[str, str]:
    return _of_another_python(frames, log) | _in_the_user_site(frames) | _installed_before(frames, log)


def _of_another_python(frames: Frames, log: Log) -> dict[str, str]:
    """The Python that ran is the one whose standard library, or whose packages, the traceback begins in."""
    sites = [found for text in (*frames.paths, frames.message) if (found := _SITE.search(text))]
    if not sites:
        return {}
    told = _AS_NUMPY_TELLS_IT.search(log.text) or next(filter(None, map(_STANDARD_LIBRARY.search, frames.paths)), None)
    running = told[1] if told else sites[0][2]
    if sites[-1][2] == running:
        return {}
    return {"foreign_site": sites[-1][1], "foreign_python": sites[-1][2], "python": running}


def _in_the_user_site(frames: Frames) -> dict[str, str]:
    """A conda environment reads the user site, and before its own packages."""
    texts = (*frames.paths, frames.message)
    found = next(filter(None, map(_USER_SITE.search, reversed(texts))), None)
    if not found or not any(map(_OF_AN_ENVIRONMENT.search, texts)):
        return {}
    return {"from_the_user_site": found[1] or found[2]}


def _installed_before(frames: Frames, log: Log) -> dict[str, str]:
    if not frames.missing or frames.missing.kind != "module" or "." in frames.missing.owner:
        return {}
    distribution = frames.known.distribution(frames.provider) or frames.provider
    name = "[-_]".join(map(re.escape, re.split("[-_]", distribution)))
    found = re.search(rf"(?i)already satisfied: {name}(?:[<>=!~]\S*)? in (\S{{1,300}}-packages)", log.text)
    was_seen = found and any(path.startswith(found[1]) for path in frames.paths)
    return {"installed_in": found[1]} if found and not was_seen else {}
