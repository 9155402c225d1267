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

    def in_folder(self, folder: str, command: str) -> str:
        return f"(cd {shlex.quote(folder)} && {command})"

    def on_success(self, first: str, second: str) -> str:
        return f"{first} && {second}"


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
        """PowerShell has no variables for one command, so they are set and then put back."""
        line = " ".join(word if self._BARE.fullmatch(word) else self._string(word) for word in words)
        if line.startswith("'"):
            line = f"& {line}"
        if not variables:
            return line
        names = ", ".join(f"$env:{name}" for name in variables)
        return f"$before = {names}; try {{ {self.export(variables)}; {line} }} finally {{ {names} = $before }}"

    def export(self, variables: Mapping[str, str]) -> str:
        return "; ".join(f"$env:{name} = {self._string(value)}" for name, value in variables.items())

    def unset(self, variable: str) -> str:
        return f"$env:{variable} = $null"

    def put_first_on_path(self, variable: str) -> str:
        return f'$env:PATH = "$env:{variable}\\bin;$env:PATH"'

    def in_folder(self, folder: str, command: str) -> str:
        enter = f"Push-Location -LiteralPath {self._string(folder)} -ErrorAction Stop"
        return f"{enter}; try {{ {command} }} finally {{ Pop-Location }}"

    def on_success(self, first: str, second: str) -> str:
        """5.1 has no &&."""
        return f"{first}; if ($LASTEXITCODE -eq 0) {{ {second} }}"

    def with_home_variable(self, command: str, home: re.Pattern[str]) -> str:
        """The same command, with $HOME wherever a quoted word has that folder."""

        def rewritten(word: re.Match[str]) -> str:
            if word["quoted"] is None or len(parts := home.split(self._text_of(word))) == 1:
                return word[0]
            return '"' + "${HOME}".join(re.sub(f"[`${self._DOUBLE}]", r"`\g<0>", part) for part in parts) + '"'

        return self._WORD.sub(rewritten, command)


CURRENT = PowerShell() if WINDOWS else Sh()
