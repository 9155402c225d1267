"""What torch's version.py says of its build, read without running it."""

import os
import re

from .disk import read_text


def read(torch_folder: str) -> dict[str, str | None]:
    """By the name that is assigned, such as `__version__`, `cuda` or `hip`."""
    text = read_text(os.path.join(torch_folder, "version.py"))
    written = re.findall(r"""^(\w+)(?::[^=\n]+)? = ['"]?([^'"\r\n]*)""", text, re.MULTILINE)
    return {name: None if value == "None" else value for name, value in written}
