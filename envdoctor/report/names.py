"""Hides credentials, and the names of people and machines, in a piece of text."""

import contextlib
import os
import re
import socket
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..model import secrets
from .homes import NOT_PERSONAL, SEPARATOR, SOMEONE, WORDS, owners, path_before

SECRET, HOST, UUID = "***", "<host>", "<uuid>"

#: A folder's name that starts with one of these, such as torch_cluster or cuda-12, is not named after a person.
_TECHNICAL = {"torch", "pytorch", "cuda", "nvidia", "python", "conda", "pip", "envdoctor"}

#: A path starts after a space or punctuation, or is joined to a compiler's option or to file://.
PATH_START = r"(?:(?<![\w./~}-])|(?<=-[LIBF])|(?<=-isystem)|(?<=file://))"
_WINDOWS_HOSTS = ("COMPUTERNAME", "LOGONSERVER", "USERDOMAIN", "USERDNSDOMAIN")
_GPU_UUID = re.compile(r"(?<![A-Za-z0-9])(GPU|MIG)-[0-9a-fA-F]{4,8}(?:-[0-9a-fA-F]{1,12}){0,4}\b")


class Identity(NamedTuple):
    """Who is running envdoctor, and where."""

    users: frozenset[str]  # what $USER expands to: one name, or none
    homes: frozenset[str]  # the spellings of the folder that ~ expands to
    hosts: frozenset[str]
    aliases: frozenset[str] = frozenset()  # other names of the same person, such as the one before sudo

    @classmethod
    def current(cls) -> "Identity":
        users = {os.environ.get("USER", "")}
        aliases = {os.environ.get(name, "") for name in ("LOGNAME", "USERNAME", "SUDO_USER", "SLURM_JOB_USER")}
        if sys.platform != "win32":
            import pwd

            with contextlib.suppress(KeyError):
                aliases.add(pwd.getpwuid(os.getuid()).pw_name)
        home = os.path.expanduser("~")
        homes = {home.rstrip("/"), os.path.realpath(home).rstrip("/")} if os.path.isabs(home) else set()
        if "SUDO_USER" in os.environ:  # in the shell that called sudo, $USER and ~ stand for something else
            aliases |= users
            users, homes = set(), set()
        hosts = {os.environ.get(name, "") for name in ("SLURMD_NODENAME", "SLURM_SUBMIT_HOST", "MASTER_ADDR")}
        hosts.add(socket.gethostname())
        if sys.platform == "win32":
            from ..platforms import win32

            homes |= {win32.short_path(home) for home in homes}
            hosts |= {os.environ.get(name, "").lstrip("\\") for name in _WINDOWS_HOSTS}
            hosts |= {spelling for host in hosts for spelling in (host.upper(), host.lower())}
        hosts |= {host.partition(".")[0] for host in hosts if not host[:1].isdigit()}
        return cls(
            users=frozenset(users - {""}),
            homes=frozenset(homes - {""}),
            hosts=frozenset(hosts - {"", "127.0.0.1"}),
            aliases=frozenset(aliases - users - {""}),
        )


def any_of(names: Iterable[str]) -> str:
    """A pattern for the longest of these names that fits. With no names, it never matches."""
    return "(?:" + ("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)") + ")"


def is_windows_path(path: str) -> bool:
    return path[1:3] == ":\\"


def _spellings(home: str) -> str:
    """A pattern. Windows takes any case and either slash, and Git Bash, WSL and URLs write the drive their own way."""
    if not is_windows_path(home):
        return PATH_START + re.escape(home)
    folders = [re.escape(folder).replace("\\ ", "(?: |%20)") for folder in home[3:].split("\\")]
    drive = rf"(?:(?<![a-z]){home[0]}(?::|%3A)|{PATH_START}(?:/mnt|/cygdrive)?/{home[0]})"
    return rf"(?i:{SEPARATOR.join([drive, *folders])}(?![~'][\w]| [\w ]{{1,30}}[\\/]))"


def _replaced(text: str, replacements: Iterable[tuple[secrets.Span, str]]) -> str:
    pieces, done = [], 0
    for (start, end), replacement in replacements:
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]


def without_credentials(text: str) -> str:
    return _replaced(text, ((span, SECRET) for span in secrets.credentials(text)))


class Redactor:
    """Call it with a text."""

    def __init__(self, who: Identity, vocabulary: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        """`vocabulary` has further words that a sentence needs, such as the names of packages.

        Whoever has a home folder in one of `texts` is hidden in any path, and not only in that folder.
        """
        self.who = who
        self._names = {name.lower() for name in who.users | who.aliases}
        self._words = WORDS | {part for word in vocabulary for part in re.split(r"[-_]", word.lower())}
        homes = "|".join(map(_spellings, sorted(who.homes, key=len, reverse=True))) or "(?!)"
        self._home = re.compile(rf"(?:{homes})(?![\w-]|\.\w)")
        others = {name for text in texts for _, name in self._owners(self._home.sub("~", text))}
        self._others = {name.lower() for name in others if len(name) > 2} - self._words - self._names
        numbered = any_of(name for name in self._names - self._words if len(name) > 3 and name.isalpha())  # alice2
        self._user = re.compile(
            r"(?i)(?:(?<![a-z0-9$])|(?<=%2F))(?<!\$\{)"
            rf"(?:{numbered}(?=\d{{1,4}}(?![a-z0-9]))|{any_of(self._names)}(?![a-z0-9]))"
        )

        hosts = {host for host in who.hosts if host.lower() not in self._words | self._names}
        distinctive = {host for host in hosts if len(host) > 3 or not host.isalpha()}
        # gpu17 is also hidden in gpu17-ib0 and slurm-gpu17.out, and a100 is not in a100-sxm4.
        in_names = {host for host in hosts if re.match(r"[A-Za-z-]{3,}\d", host)}
        domain = r"(?:\.[a-z][\w-]{0,62}){2,8}"
        self._host = re.compile(
            rf"(?<![\w-]){any_of(distinctive)}(?![\w-])(?:{domain})?"
            rf"|(?<![A-Za-z0-9]){any_of(in_names)}(?![A-Za-z0-9])"
            rf"|(?:(?<=[@\[(])|(?<=on )|(?<=to )){any_of(hosts)}(?=[:,\])]|$)"
        )

    def __call__(self, text: str) -> str:
        text = without_credentials(text)
        text = _GPU_UUID.sub(rf"\1-{UUID}", text)
        addresses = re.finditer(secrets.ADDRESS, text)
        text = _replaced(text, ((found.span("host" if found["host"] else "name"), HOST) for found in addresses))
        text = self._home.sub("~", text)
        text = _replaced(text, ((span, self._stand_in(name)) for span, name in self._owners(text)))
        text = self._host.sub(HOST, text)
        text = _replaced(text, ((found.span(), _user_variable(found)) for found in self.mentions_of_user(text)))
        return _replaced(text, ((span, SOMEONE) for span in self._mentions_of_others(text)))

    def label(self, text: str) -> str:
        """For a name that the user made up, such as a job's. It is no sentence, so it has no ordinary words."""
        long_names = any_of(name for name in self._names if len(name) > 3)
        short_names = any_of(name for name in self._names if len(name) <= 3)
        return re.sub(rf"(?i)(?<![${{])(?:{long_names}|(?<![a-z]){short_names}(?![a-z]))", "${USER}", self(text))

    def mentions_of_user(self, text: str) -> Iterator[re.Match[str]]:
        return (found for found in self._user.finditer(text) if self._means_the_user(found))

    def _owners(self, text: str) -> list[tuple[secrets.Span, str]]:
        return [((start, end), text[start:end]) for start, end in owners(text, self._names, self.who.homes)]

    def _stand_in(self, name: str) -> str:
        return "$USER" if name in self.who.users | self.who.aliases else SOMEONE

    def _means_the_user(self, found: re.Match[str]) -> bool:
        name, text = found[0].lower(), found.string
        if len(name) > 3 and name not in self._words:
            return True
        before, after = path_before(text, found.start()), text[found.end() : found.end() + 2]
        if after.startswith("@"):
            return not re.search(r"[\w.-]$", before)
        # Under the home folder, a folder called `torch` or `a` gives nothing away.
        if NOT_PERSONAL.search(before) or before.startswith(("~", "git+", "http")):
            return False
        if re.match(r"\.\w", after) or (name in _TECHNICAL and after.startswith(("_", "-"))):
            return False
        is_nickname = len(name) == 3 and name not in self._words
        return before.endswith(("/", "\\")) or (is_nickname and "/" in before and before.endswith(("_", "-")))

    def _mentions_of_others(self, text: str) -> Iterator[secrets.Span]:
        if not self._others:
            return
        for found in re.finditer(r"(?<=[/\\])[\w.-]+|(?<![\w.-])[\w.-]+(?=@)", text):
            if found[0].lower() in self._others and not NOT_PERSONAL.search(path_before(text, found.start())):
                yield found.span()


def _user_variable(found: re.Match[str]) -> str:
    """With braces where the name is part of a longer one."""
    before = found.string[max(0, found.start() - 1) : found.start()]
    after = found.string[found.end() : found.end() + 1]
    return "${USER}" if {before, after} & {"_", "-"} or after.isdigit() else "$USER"
