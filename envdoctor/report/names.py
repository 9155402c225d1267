"""Hides credentials, and the names of people and machines, in a piece of text."""

import contextlib
import os
import re
import socket
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..model import secrets

SECRET, HOST, SOMEONE, UUID = "***", "<host>", "SOMEONE", "<uuid>"

#: Names that are also ordinary words here. They are hidden in paths and addresses, but not in a sentence.
_WORDS = {
    "root", "user", "admin", "test", "tests", "guest", "ubuntu", "debian", "linux", "centos", "fedora", "localhost",
    "python", "torch", "pytorch", "cuda", "nvidia", "conda", "docker", "slurm", "build", "data", "host", "node",
    "driver", "memory", "runner", "worker", "server", "default", "system", "kernel", "rank", "check", "error",
    "will", "mark", "small", "long", "first", "module", "package", "cluster", "login", "compute", "master", "local",
    "install", "nvcc", "nvrtc", "random", "scatter", "graph", "batch", "train", "model", "index", "envdoctor",
    "home", "users", "shared", "work", "workspace", "project", "projects", "software", "apps", "code", "envs", "env",
    "lib", "bin", "src", "opt", "tmp", "usr", "miniconda3", "anaconda3", "someone",
}  # fmt: skip
#: A folder's name that starts with one of these, such as torch_cluster or cuda-12, is not named after a person.
_TECHNICAL = {"torch", "pytorch", "cuda", "nvidia", "python", "conda", "pip", "envdoctor"}
#: What follows these inside a path belongs to a package or to the system, whatever the user is called.
_NOT_PERSONAL = re.compile(r"-packages[/\\]|/lib/python\d|^/usr/(?!home)|^/lib|://(?:download\.pytorch|data\.pyg)\.org")

#: A path starts after a space or punctuation, or is joined to a compiler's option or to file://.
PATH_START = r"(?:(?<![\w./~}-])|(?<=-[LIBF])|(?<=-isystem)|(?<=file://))"
_FOLDER_OF_HOMES = (
    r"/(?:(?:nfs|net|local)[_-]?)?home\d{1,3}/\d{3,6}/"  # numbered shelves: /home1/01234/alice
    r"|/(?:(?:nfs|net|local)[_-]?)?home(?:s|dirs?|\d{1,3})?/"
    r"|/[Uu]sers\d?/|(?<![\w.-])/u/|/user/(?=[a-z]/)"
    r"|\\(?:[Uu]sers|home)\\{1,4}"
)
_ALREADY_HIDDEN = rf"""{SOMEONE}|['"]{{0,2}}\$"""
_FOLDER_OF_A_GROUP = (
    r"(?:home|users|staff|students?|faculty|people|guests|AD|DOMAIN)/"
    rf"|(?P<initial>[a-z])/(?=(?P=initial)\w|{_ALREADY_HIDDEN})"  # /home/a/alice
)
_PERSON = re.compile(
    rf"(?:(?:{_FOLDER_OF_HOMES})(?:{_FOLDER_OF_A_GROUP}){{0,2}}"
    r"|(?<![^\s'\"=:])~(?=[a-z][\w.-]{0,63}/)|ssh://(?=[\w.-]{1,64}@)|/torchinductor_)"
    rf"(?:{_ALREADY_HIDDEN}|(?P<name>\w(?:[\w.-]{{0,62}}\w)?(?: [A-Z]\w{{1,30}}(?=[/\\]))?))"
)
_SEPARATOR = r"(?:[\\/]{1,4}|%5C|%2F)"
#: A Windows profile, whose name may have spaces and apostrophes, or be cut to ALICEA~1. Git Bash and WSL see it too.
_PROFILE = re.compile(
    rf"(?i)(?:(?<![a-z])[a-z](?::|%3A|\$)|/[a-z](?=/(?-i:Users)))"
    rf"{_SEPARATOR}(?:Users|Documents and Settings){_SEPARATOR}"
    rf"(?:{_ALREADY_HIDDEN}|(?P<name>[^\\/:*?\x22<>|,;=\r\n]{{1,64}}?(?={_SEPARATOR})|[\w.~-]{{0,63}}\w))"
)
#: conda-forge builds under /home/conda, and every repository is reached as git@.
_NOT_A_PERSON = re.compile(r"conda|git|.*\.(?:py|pt|pth|pkl|np[yz]|csv|json|txt|log|so|html|md|ya?ml|sh)")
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
    return rf"(?i:{_SEPARATOR.join([drive, *folders])}(?![~'][\w]| [\w ]{{1,30}}[\\/]))"


def _replaced(text: str, replacements: Iterable[tuple[secrets.Span, str]]) -> str:
    pieces, done = [], 0
    for (start, end), replacement in replacements:
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]


def without_credentials(text: str) -> str:
    return _replaced(text, ((span, SECRET) for span in secrets.credentials(text)))


def _path_before(text: str, position: int) -> str:
    """The part of a path or URL that leads up to this position."""
    word = text[max(0, position - 300) : position].rpartition(" ")[2]
    return re.split(r"[\s'\"=,;(]|:(?!//|\d)", word)[-1]


def _people(text: str, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    for found in pattern.finditer(text):
        before = _path_before(text, found.start() + 1)
        innocent = _NOT_PERSONAL.search(before) or before.startswith(("http:", "https:", "git+http"))
        if found["name"] and not innocent and not _NOT_A_PERSON.fullmatch(found["name"]):
            yield found


def people_in(text: str) -> set[str]:
    """The owners of the home folders that this text mentions."""
    return {found["name"] for pattern in (_PROFILE, _PERSON) for found in _people(text, pattern)}


class Redactor:
    """Call it with a text."""

    def __init__(self, who: Identity, vocabulary: Iterable[str] = (), others: Iterable[str] = ()) -> None:
        """`vocabulary` has further words that a sentence needs, such as the names of packages.

        `others` are the names of other people, to hide in any path and not only in their home folders.
        """
        self.who = who
        self._names = {name.lower() for name in who.users | who.aliases}
        self._words = _WORDS | {part for word in vocabulary for part in re.split(r"[-_]", word.lower())}
        self._others = {name.lower() for name in others if len(name) > 2} - self._words - self._names
        homes = "|".join(map(_spellings, sorted(who.homes, key=len, reverse=True))) or "(?!)"
        self._home = re.compile(rf"(?:{homes})(?![\w-]|\.\w)")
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
        for pattern in (_PROFILE, _PERSON):
            text = _replaced(
                text, ((found.span("name"), self._owner(found["name"])) for found in _people(text, pattern))
            )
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

    def _owner(self, name: str) -> str:
        return "$USER" if name in self.who.users | self.who.aliases else SOMEONE

    def _means_the_user(self, found: re.Match[str]) -> bool:
        name, text = found[0].lower(), found.string
        if len(name) > 3 and name not in self._words:
            return True
        before, after = _path_before(text, found.start()), text[found.end() : found.end() + 2]
        if after.startswith("@"):
            return not re.search(r"[\w.-]$", before)
        # Under the home folder, a folder called `torch` or `a` gives nothing away.
        if _NOT_PERSONAL.search(before) or before.startswith(("~", "git+", "http")):
            return False
        if re.match(r"\.\w", after) or (name in _TECHNICAL and after.startswith(("_", "-"))):
            return False
        is_nickname = len(name) == 3 and name not in self._words
        return before.endswith(("/", "\\")) or (is_nickname and "/" in before and before.endswith(("_", "-")))

    def _mentions_of_others(self, text: str) -> Iterator[secrets.Span]:
        if not self._others:
            return
        for found in re.finditer(r"(?<=[/\\])[\w.-]+|(?<![\w.-])[\w.-]+(?=@)", text):
            if found[0].lower() in self._others and not _NOT_PERSONAL.search(_path_before(text, found.start())):
                yield found.span()


def _user_variable(found: re.Match[str]) -> str:
    """With braces where the name is part of a longer one."""
    before = found.string[max(0, found.start() - 1) : found.start()]
    after = found.string[found.end() : found.end() + 1]
    return "${USER}" if {before, after} & {"_", "-"} or after.isdigit() else "$USER"
