"""Looks up the name that an error says is missing, among those that only some versions of a distribution have.

A name is `module.name`, or a module with all that is below it. `Class.name` is an object's attribute.
`function(name)` is a keyword argument, and `(name)` is that keyword of any function.

The names of [[changes]] come first. The longer lists, in removed/ and in a library's removed.toml, come from a
comparison of releases. They have `gone_from` for names within the package, and `methods_gone_from` for `Class.name`.
"""

import functools
from pathlib import Path

from ..probes import libraries
from ..tables import toml
from .catalog import FOLDER, Catalog, Change
from .names import Missing


@functools.cache
def lists() -> dict[str, Path]:
    """The longer lists, by the import name of their package."""
    general = {path.stem: path for path in Path(FOLDER, "removed").glob("*.toml")}
    return general | {package: Path(path) for package, path in libraries.having("removed.toml").items()}


@functools.cache
def removed_from(package: str) -> list[Change]:
    table = toml.read(str(lists()[package]))
    return [
        Change(table["distribution"], f"<{release}", tuple(prefix + name for name in names.split()))
        for key, prefix in (("gone_from", f"{package}."), ("methods_gone_from", ""))
        for release, names in table.get(key, {}).items()
    ]


def find(missing: Missing | None, known: Catalog) -> Change | None:
    """Only the tables and the lists whose text could have the name are parsed."""
    for name in missing.spellings if missing else ():
        candidates = [table.typed(Change) for table in known.changes if name in table.text]
        for package, path in lists().items():
            if name.startswith(f"{package}.") or (name[:1].isupper() and name in path.read_text(encoding="utf-8")):
                candidates += removed_from(package)
        if change := next((each for each in candidates if name in each.names), None):
            return change
    return None
