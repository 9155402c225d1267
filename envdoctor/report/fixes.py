"""Redacts a fix, whose lines may be shell commands. A command acts on its true target, or does not run at all."""

import re
import shlex

from ..platforms.shell import PowerShell
from . import names
from .homes import SOMEONE
from .names import Redactor

_INDENT = "  "
_NOTE = "These commands are commented out, since a part of them is not shown as it is. See --no-redact."
_STAND_INS = (names.SECRET, names.HOST, names.UUID, SOMEONE)
_QUOTED = re.compile(r"""'[^']*'?|"(?:[^"\\]|\\.)*"?|\\.""")


def is_command(line: str) -> bool:
    return line.startswith(_INDENT) and not line.lstrip().startswith("#")


def is_whole(command: str) -> bool:
    """A path with a line end in it leaves a quote open."""
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    return True


def commented_out(lines: list[str]) -> str:
    """Every command and not only the altered one, since each counts on those before it."""
    disabled = [f"{_INDENT}# {line.lstrip()}" if is_command(line) else line for line in lines]
    return "\n".join([*disabled, _NOTE])


def _with_variable(command: str, variable: str, spans: list[tuple[int, int]]) -> str:
    """Put a variable in place of each span. `:?` makes the shell stop where that variable is not set."""
    quotes = [""] * len(command)
    for found in _QUOTED.finditer(command):
        quotes[found.start() : found.end()] = [found[0][0]] * len(found[0])
    pieces, done = [], 0
    for start, end in spans:
        quote = quotes[start]
        name_goes_on = variable == "HOME" and quote and command.startswith(" ", end)
        if quote == "\\" or name_goes_on:
            continue
        word_start = start - len(quote)
        starts_a_word = command[word_start - 1] == " " and not quotes[word_start - 1]
        if variable == "HOME" and starts_a_word and command.startswith("/", end):
            pieces += [command[done:word_start], "~/", quote]
            done = end + 1
        else:
            pieces += [command[done:start], quote, f'"${{{variable}:?}}"', quote]
            done = end
    return "".join(pieces) + command[done:]


def _same_command(command: str, redact: Redactor) -> str:
    """Hide what can be hidden with no change of target: the shell puts it back, or git and pip ask for it."""
    command = re.sub(r"(https?://)\*\*\*@", r"\1", names.without_credentials(command))
    if any(map(names.is_windows_path, redact.who.homes)):
        home = re.compile(rf"(?i)(?<![a-z]){names.any_of(redact.who.homes)}(?=[\\/;]|$)")
        return PowerShell().with_home_variable(command, home)
    homes = re.finditer(rf"""{names.PATH_START}{names.any_of(redact.who.homes)}(?=[/:'" ]|$)""", command)
    command = _with_variable(command, "HOME", [found.span() for found in homes])
    users = [found.span() for found in redact.mentions_of_user(command) if redact.who.users == {found[0]}]
    return _with_variable(command, "USER", users)


def redacted_fix(fix: str, redact: Redactor, to_paste: bool) -> str:
    """With `to_paste`, a command keeps the names that it needs in order to run. It never keeps a credential."""
    hide = names.without_credentials if to_paste else redact
    lines, runs = [], True
    for line in fix.split("\n"):
        if not is_command(line):
            lines.append(redact(line))
            continue
        command = _same_command(line, redact)
        # A report that was redacted before may already hold a stand-in.
        if hide(command) == command and not any(stand_in in command for stand_in in _STAND_INS):
            lines.append(command)
        else:
            lines.append(redact(line))
            runs = False
    return "\n".join(lines) if runs else commented_out(lines)
