"""Where a package defines a name that one of its modules lacks."""

import os
import re

from ...model.whereabouts import Lost, Sighting
from ...probes.worker.results import Survey
from .. import imports
from ..project.files import Files
from ..project.tree import MOST_CODE
from .clone import Clone, code_under
from .spelling import alike

_DEFINED = r"(?m)^(?:(?:async )?def |class )({0})\b|^({0}) ?(?::[^=\n]{{1,100}})?=(?!=)"
_NOT_FOR_IMPORT = re.compile(r"(?:^|\.)(?:tests?|testing|examples?|_?vendor(?:ed)?|extern|setup)\b|dummy|[^\w.]")


def find(lost: Lost, clone: Clone, survey: Survey) -> Sighting | None:
    package = _package_folder(lost, clone, survey)
    if not package:
        return None
    definers = _modules_that_define(lost.name, package)
    if lost.module in definers:  # so the import is circular, or the file has changed since
        return None
    if definers:
        return Sighting("name-is-elsewhere", {"definer": _public(definers[0], lost.name, package), "wanted": lost.name})
    text = Files(package).text(lost.module_path) if lost.module_path else ""
    defined = ["".join(each) for each in re.findall(_DEFINED.format(r"[A-Za-z_]\w*"), text)]
    meant = alike(lost.name, defined)
    return Sighting("name-misspelt", {"meant": meant[0], "wanted": lost.name}) if meant else None


def _public(module: str, name: str, package: str) -> str:
    """The package above a private module, if that offers the name."""
    above = module.partition("._")[0]
    text = Files(package).text(os.path.join(os.path.dirname(package), *above.split("."), "__init__.py"))
    return above if re.search(rf"\b{re.escape(name)}\b", text) else module


def _package_folder(lost: Lost, clone: Clone, survey: Survey) -> str | None:
    """That of the module's top level. The message has the module's own file, from Python 3.7 on."""
    top = lost.module.partition(".")[0]
    before, found, _ = lost.module_path.rpartition(os.sep + lost.module.replace(".", os.sep))
    if found:
        return os.path.join(before, top) if os.path.isfile(lost.module_path) else None
    return clone.located(top, survey) or imports.locate(top, survey)


def _modules_that_define(name: str, package: str) -> list[str]:
    """The public ones first, and of those the outermost. A name that many define says nothing."""
    files, pattern = Files(package), re.compile(_DEFINED.format(re.escape(name)))
    found, read = [], 0
    for path in code_under(package):
        module = os.path.relpath(path, os.path.dirname(package)).removesuffix(".py").replace(os.sep, ".")
        module = module.removesuffix(".__init__")
        if path.endswith(".py") and read < MOST_CODE and not _NOT_FOR_IMPORT.search(module):
            text = files.text(path)
            read += len(text)
            if name in text and pattern.search(text):
                found.append(module)
    return sorted(found, key=lambda module: ("._" in module, module.count("."))) if len(found) <= 5 else []
