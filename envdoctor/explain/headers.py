"""Reads from a compiler's error which standard header the source forgot, or which system package has a missing one."""

import functools
import os
import re
from fnmatch import fnmatchcase

from ..tables import toml
from .catalog import FOLDER

_NAME = r"""['"]?(?P<name>(?:std::)?\w{1,60})['"]?"""
#: How gcc, nvcc, clang and MSVC say that a name is not in std, and that it is unknown altogether.
_NOT_IN_STD = (
    rf"""(?<![\w:]){_NAME}:? (?:is not a member of|in namespace) ['"]?std\b(?!::)""",
    rf"""namespace ['"]?std['"]? has no member {_NAME}""",
    rf"""named {_NAME} in namespace ['"]?std\b(?!::)""",
)
_UNDECLARED = (
    rf"(?:identifier|unknown type name|C2065:|C3861:) {_NAME}",
    rf"(?<![\w:]){_NAME} (?:was not declared|has not been declared|does not name a type)",
)
_HEADER = re.compile(r"""(?:error: |include file: |source file |<)['"]?([\w./+-]{1,100}\.h(?:pp)?)\b""")


def forgotten(message: str) -> dict[str, str]:
    """`standard_name` and its `standard_header`, or nothing. A name of the C library may be written with std:: too."""
    for pattern in (*_NOT_IN_STD, *_UNDECLARED):
        if found := re.search(pattern, message):
            plain = found["name"].removeprefix("std::")
            name = f"std::{plain}" if pattern in _NOT_IN_STD else found["name"]
            if header := _owner("standard", name) or _owner("standard", plain):
                return {"standard_name": name, "standard_header": header}
    return {}


def of_the_system(message: str) -> dict[str, str]:
    """`system_header` and its `system_package`, or nothing."""
    found = _HEADER.search(message)
    if found and (package := _owner("system", found[1])):
        return {"system_header": found[1], "system_package": package}
    return {}


def _owner(table: str, name: str) -> str | None:
    for owner, patterns in _tables()[table].items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            return owner
    return None


@functools.cache
def _tables() -> dict[str, dict[str, str]]:
    return toml.read(os.path.join(FOLDER, "headers.toml"))
