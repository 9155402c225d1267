"""Finds the folders in a path that are named after a person: /home/kim, /home/smithlab/k/kim, C:\\Users\\Kim."""

import functools
import os
import re
from collections.abc import Collection, Iterator

from ..model.secrets import Span

SOMEONE = "SOMEONE"

#: Names that are also ordinary words here. They are hidden in paths and addresses, but not in a sentence.
WORDS = {
    "root", "user", "admin", "test", "tests", "guest", "ubuntu", "debian", "linux", "centos", "fedora", "localhost",
    "python", "torch", "pytorch", "cuda", "nvidia", "conda", "docker", "slurm", "build", "data", "host", "node",
    "driver", "memory", "runner", "worker", "server", "default", "system", "kernel", "rank", "check", "error",
    "will", "mark", "small", "long", "first", "module", "package", "cluster", "login", "compute", "master", "local",
    "install", "nvcc", "nvrtc", "random", "scatter", "graph", "batch", "train", "model", "index", "envdoctor",
    "home", "users", "shared", "work", "workspace", "project", "projects", "software", "apps", "code", "envs", "env",
    "lib", "bin", "src", "opt", "tmp", "usr", "miniconda3", "anaconda3", "someone",
}  # fmt: skip
_NO_NAMES = WORDS - {"will", "mark", "small", "long"}
#: What follows these inside a path belongs to a package or to the system, whatever the user is called.
NOT_PERSONAL = re.compile(r"-packages[/\\]|/lib/python\d|^/usr/(?!home)|^/lib|://(?:download\.pytorch|data\.pyg)\.org")
SEPARATOR = r"(?:[\\/]{1,4}|%5C|%2F)"

_NAME = r"\w(?:[\w.-]{0,62}\w)?"
_ALREADY_HIDDEN = rf"""{SOMEONE}|['"]{{0,2}}\$"""
#: conda-forge builds under /home/conda, and every repository is reached as git@.
_NOT_A_PERSON = re.compile(r"conda|git|.*\.(?:py|pt|pth|pkl|np[yz]|csv|json|txt|log|so|html|md|ya?ml|sh)")

#: Holds home folders, perhaps sorted into groups first.
_ROOT = re.compile(
    r"/(?:(?:nfs|net|local|user|hpc|[a-z])[_-]?)?[Hh]ome(?:s|dirs?|\d{1,3}|[-_.][a-z\d]{1,12})?/"
    r"|/(?:[Uu]sers\d?|people)/|(?<![\w.-])/u\d?/|/user/(?=[a-z]/)"
    r"|\\(?:[Uu]sers|home)\\{1,4}"
)
_FOLDER = re.compile(rf"(?P<name>\.?{_NAME}(?: [A-Z]\w{{1,30}}(?=[/\\]))?)(?P<more>[\\/]{{1,4}})?")
#: How many folders may lie between a root and what is in a home, as in /home/physics/students/2024/k/kim.
_DEEPEST = 5
#: A group's folder that gives nobody away.
_PLAIN_GROUP = re.compile(
    r"(?i)home|users?|staff|students?|faculty|people|guests?|visitors?|members?|groups?|grp|labs?|dept|teams?"
    r"|(?:u|under|post)?grads?|phds?|msc|postdocs?|research|external|ad|domain|[a-z]"
    r"|\d{1,3}|(?:19|20)\d\d|0\d{1,5}"
)
#: A group's folder that may hold the name of its head or its institute, or a number that may be a person's.
_NAMED_GROUP = re.compile(
    r"(?i).+(?:lab|group|grp|team|dept)|(?:lab|group|grp|team|dept|pi)[-_\d].*|.+\.(?:edu|org|com|ac\.\w\w)|\d+"
)
_SETTINGS = r"\.(?:cache|conda|local|pyenv|mamba|virtualenvs|ssh|jupyter|ipython|triton)"
#: What people keep at the top of their home folder.
_IN_A_HOME = re.compile(
    rf"{_SETTINGS}|(?:mini|ana)conda\d?|miniforge\d?|mambaforge|micromamba"
    r"|AppData|OneDrive.*|Desktop|Documents|Downloads"
)

#: A Windows profile, whose name may have spaces and apostrophes, or be cut to ALICEA~1. Git Bash and WSL see it too.
_PROFILE = re.compile(
    rf"(?i)(?:(?<![a-z])[a-z](?::|%3A|\$)|/[a-z](?=/(?-i:Users)))"
    rf"{SEPARATOR}(?:Users|Documents and Settings){SEPARATOR}"
    rf"(?:{_ALREADY_HIDDEN}|(?P<name>[^\\/:*?\x22<>|,;=\r\n]{{1,64}}?(?={SEPARATOR})|[\w.~-]{{0,63}}\w))"
)
_LOGIN = re.compile(
    r"(?:(?<![^\s'\"=:])~(?=[a-z][\w.-]{0,63}/)|ssh://(?=[\w.-]{1,64}@)|/torchinductor_)"
    rf"(?:{_ALREADY_HIDDEN}|(?P<name>{_NAME}))"
)
#: A home under no root, known by what is in it. An editor may put an environment called .conda in any project.
_WITH_SETTINGS = re.compile(rf"(?<=\w)/(?P<name>{_NAME})/(?!\.conda/(?!envs|pkgs)){_SETTINGS}/")


def path_before(text: str, position: int) -> str:
    """The part of a path or URL that leads up to this position."""
    word = text[max(0, position - 300) : position].rpartition(" ")[2]
    return re.split(r"[\s'\"=,;(]|:(?!//|\d)", word)[-1]


def _may_be_personal(text: str, found: re.Match[str]) -> bool:
    before = path_before(text, found.start() + 1)
    return not NOT_PERSONAL.search(before) and not before.startswith(("http:", "https:", "git+http"))


def _folders(text: str, start: int) -> list[re.Match[str]]:
    folders: list[re.Match[str]] = []
    while len(folders) <= _DEEPEST and (folder := _FOLDER.match(text, start)):
        folders.append(folder)
        if not folder["more"]:
            break
        start = folder.end()
    return folders


def _depth_of_home(names: list[str], users: Collection[str]) -> int:
    """How many of the folders under a root lead to the home. In doubt it is more, which hides more."""
    for depth, name in enumerate(names):
        if name.lower() in users:
            return depth + 1
        if _IN_A_HOME.fullmatch(name):
            return depth
    depth = 1
    for index, name in enumerate(names[:-1]):
        is_group = index < depth and (_PLAIN_GROUP.fullmatch(name) or _NAMED_GROUP.fullmatch(name))
        is_initial = len(name) <= 2 and names[index + 1].lower().startswith(name.lower())
        if is_group or is_initial:
            depth = index + 2
    return depth


def _under_roots(text: str, users: Collection[str]) -> Iterator[Span]:
    for root in _ROOT.finditer(text):
        if not _may_be_personal(text, root):
            continue
        folders = _folders(text, root.end())
        depth = _depth_of_home([folder["name"] for folder in folders], users)
        for level, folder in enumerate(folders[:depth], 1):
            name = folder["name"]
            is_numbered_account = level == depth and name.isdigit()
            is_group = folder["more"] and _PLAIN_GROUP.fullmatch(name) and not is_numbered_account
            if name == "conda" or name.startswith("."):
                break
            if not is_group:
                yield folder.span("name")


def _with_settings(text: str, users: Collection[str]) -> Iterator[Span]:
    for found in _WITH_SETTINGS.finditer(text):
        before = path_before(text, found.end("name")).lower()
        is_the_users = before.startswith("~") or any(name in ("$user", *users) for name in before.split("/"))
        if not is_the_users and found["name"].lower() not in _NO_NAMES and _may_be_personal(text, found):
            yield found.span("name")


@functools.cache
def _is_an_accounts_home(path: str) -> bool:
    try:
        return os.path.expanduser(f"~{os.path.basename(path)}") == path
    except UnicodeEncodeError:  # no account here has a name that the locale cannot spell
        return False


def _beside(text: str, own_home: str) -> Iterator[Span]:
    """Homes on one machine lie at one depth. Only those folders are looked up, since that may ask a server."""
    if own_home.count("/") < 2:
        return
    _, top, *rest = own_home.split("/")
    for found in re.finditer(rf"/{re.escape(top)}(?:/(?P<name>{_NAME})){{{len(rest)}}}(?=/)", text):
        if _is_an_accounts_home(found[0]):
            yield found.span("name")


def owners(text: str, users: Collection[str], own_homes: Collection[str]) -> list[Span]:
    """Where the text has the name of a home's owner, in order. `users` are the user's own names, in lower case."""
    spans = {*_under_roots(text, users), *_with_settings(text, users)}
    for pattern in (_PROFILE, _LOGIN):
        named = (found for found in pattern.finditer(text) if found["name"])
        spans.update(found.span("name") for found in named if _may_be_personal(text, found))
    for home in own_homes:
        spans.update(_beside(text, home))
    apart: list[Span] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        overlaps = apart and start < apart[-1][1]
        if not overlaps and not _NOT_A_PERSON.fullmatch(text[start:end]):
            apart.append((start, end))
    return apart
