"""What an installer can answer."""

import re
from typing import NamedTuple


class Release(NamedTuple):
    name: str  # in canonical spelling
    version: str
    url: str | None = None  # if it was asked for by one

    @property
    def pin(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    @property
    def is_prerelease(self) -> bool:
        """An installer offers one where no other release is left."""
        return bool(re.search(r"\d(a|b|rc|\.dev)\d", self.version.partition("+")[0]))

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"


class NoSolution(Exception):
    """The index was asked, and has nothing that fits. The message is the installer's own."""


class Unreachable(Exception):
    """An index could not be asked. The message is its host, or says what else was lacking."""


class TooMuchToDownload(Exception):
    """The limit on what one plan may download has been reached."""
