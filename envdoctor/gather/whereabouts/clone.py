"""The project that a traceback's own files are in."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...model.whereabouts import Lost
from ...platforms import layout
from ...probes.worker.results import Survey
from .. import imports
from ..disk import is_within, names_in
from ..project.files import Files
from ..project.walk import Walk

_INSTALLED = re.compile(r"(?:site|dist)-packages|[/\\][Ll]ib(?:64)?[/\\]python\d|^<")


def has_line(path: str, code: str, folder: str) -> bool:
    """Whether a frame is of this machine. Any project has a train.py, so its source line must be in the file too."""
    path = os.path.join(folder, path)
    return bool(code) and code in Files(folder).text(path)


def code_under(root: str) -> Iterator[str]:
    """The outermost first."""
    return (entry.path for folder in Walk(Files(root)).folders for entry in folder.code)


class Clone:
    def __init__(self, root: str, scripts: list[str], current: str) -> None:
        """`scripts` are the traceback's files in it, the outermost first."""
        self.root, self.scripts, self._current = root, scripts, current
        self.script_folder = os.path.dirname(scripts[0])
        self.files = Files(root)

    @classmethod
    def of(cls, lost: Lost, current: str) -> "Clone | None":
        """None where the script is in no project, since a home folder holds many that have nothing to do with it."""
        own = [path for path, code in lost.frames if not _INSTALLED.search(path) and has_line(path, code, current)]
        if not own:
            return None
        scripts = [os.path.abspath(os.path.join(current, path)) for path in own]
        above = [str(each) for each in Path(scripts[0]).parents if not is_within(os.path.expanduser("~"), str(each))]
        repositories = [folder for folder in above if os.path.exists(os.path.join(folder, ".git"))]
        root = next(iter(repositories or [folder for folder in above if folder == current] or above), None)
        return cls(root, scripts, current) if root else None

    @functools.cached_property
    def code(self) -> list[str]:
        return list(code_under(self.root))

    def named(self, name: str) -> list[str]:
        return [path for path in self.code if os.path.basename(path) == name]

    def files_of(self, module: str) -> list[str]:
        """Sources and binaries whose paths end as its name does."""
        ending = os.sep + module.replace(".", os.sep)
        return [
            path
            for path in self.code
            if os.path.join(os.path.dirname(path), os.path.basename(path).partition(".")[0]).endswith(ending)
            and path.endswith((".py", ".pyx", ".so", ".pyd"))
        ]

    def shown(self, path: str) -> str:
        return shown(path, self._current)

    def located(self, module: str, survey: Survey) -> str | None:
        """Where the script finds it. A script's path begins with its own folder, and not with the current one."""
        rest = [folder for folder in survey.path if os.path.abspath(folder) != self._current]
        return imports.locate(module, survey._replace(path=[self.script_folder, *rest]))

    def builder_of(self, path: str) -> str | None:
        """The nearest folder that has a setup.py."""
        above = (str(each) for each in Path(path).parents if is_within(str(each), self.root))
        return next((folder for folder in above if "setup.py" in names_in(folder)), None)


def shown(path: str, current: str) -> str:
    """As a command in the current folder takes it. pip needs the ./ to see that it is a path."""
    if not is_within(os.path.dirname(path), current) and path != current:
        return layout.as_listed(path)
    relative = layout.as_listed(os.path.relpath(path, current))
    return relative if relative.startswith(".") else f"./{relative}"
