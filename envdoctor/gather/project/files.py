"""Reads a project's files, within bounds, and keeps a note of those that could not be understood."""

import json
import os

from ...model.project import Unread
from ...platforms import layout

LARGEST_FILE = 1 << 20


class Files:
    def __init__(self, root: str) -> None:
        self.root = root
        self.unread: list[Unread] = []

    def name(self, path: str) -> str:
        return layout.as_listed(os.path.relpath(path, self.root))

    def place(self, path: str, line: int | None) -> str:
        return f"{self.name(path)}:{line}" if line else self.name(path)

    def refuse(self, path: str, reason: str, line: int | None = None) -> None:
        self.unread.append(Unread(self.place(path, line), reason))

    def text(self, path: str) -> str:
        """Empty if it cannot be read."""
        try:
            if not os.path.isfile(path):
                self.refuse(path, "there is no such file")
            elif os.path.getsize(path) > LARGEST_FILE:
                self.refuse(path, "it is larger than 1 MiB")
            else:
                with open(path, "rb") as file:
                    data = file.read()
                return data.decode(json.detect_encoding(data), errors="replace")
        except OSError as error:
            self.refuse(path, error.strerror or "it cannot be opened")
        return ""
