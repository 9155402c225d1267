"""Writes a command for the user's shell: PowerShell on Windows, and sh elsewhere. Every word stays one word."""

import re
import shlex
from collections.abc import Mapping, Sequence

from . import WINDOWS


class Sh:
    def command(self, words: Sequence[str], variables: Mapping[str, str]) -> str:
        settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        return " ".join([*settings, shlex.join(words)])

    def export(self, variables: Mapping[str, str]) -> str:
        return shlex.join(["export", *(f"{name}={value}" for name, value in variables.items())])

    def unset(self, variable: str) -> str:
        return shlex.join(["unset", variable])

    def put_first_on_path(self, variable: str) -> str:
        """The bin folder of the folder that the variable names."""
        return f'export PATH="${variable}/bin:$PATH"'


class PowerShell:
    """For 5.1, which comes with Windows, and for 7."""

    #: PowerShell takes typographic quotation marks for plain ones.
    _SINGLE, _DOUBLE = "'\u2018\u2019\u201a\u201b", '"\u201c\u201d\u201e'
    #: 5.1 splits a word such as -Ia.b at its dot, so one with a single dash may have only letters.
    _BARE = re.compile(r"-[A-Za-z]+|(?:--)?\w[\w./:=+-]*|\.", re.ASCII)
    _WORD = re.compile(rf"'(?P<quoted>(?:[^{_SINGLE}]|[{_SINGLE}]{{2}})*)'|\S+")

    def _string(self, text: str) -> str:
        return "'" + re.sub(f"[{self._SINGLE}]", r"\g<0>\g<0>", text) + "'"

    def _text_of(self, word: re.Match[str]) -> str:
        return word[0] if word["quoted"] is None else re.sub(rf"[{self._SINGLE}](.)", r"\1", word["quoted"])

    def command(self, words: Sequence[str], variables: Mapping[str, str]) -> str:
        """PowerShell has no variables for one command, so these stay set in that window."""
        line = " ".join(word if self._BARE.fullmatch(word) else self._string(word) for word in words)
        if line.startswith("'"):
            line = f"& {line}"
        return f"{self.export(variables)}; {line}" if variables else line

    def export(self, variables: Mapping[str, str]) -> str:
        return "; ".join(f"$env:{name} = {self._string(value)}" for name, value in variables.items())

    def unset(self, variable: str) -> str:
        return f"$env:{variable} = $null"

    def put_first_on_path(self, variable: str) -> str:
        return f'$env:PATH = "$env:{variable}\\bin;$env:PATH"'

    def with_home_variable(self, command: str, home: re.Pattern[str]) -> str:
        """The same command, with $HOME wherever a quoted word has that folder."""

        def rewritten(word: re.Match[str]) -> str:
            if word["quoted"] is None or len(parts := home.split(self._text_of(word))) == 1:
                return word[0]
            return '"' + "${HOME}".join(re.sub(f"[`${self._DOUBLE}]", r"`\g<0>", part) for part in parts) + '"'

        return self._WORD.sub(rewritten, command)


CURRENT = PowerShell() if WINDOWS else Sh()
