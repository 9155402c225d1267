"""Takes user names, home folders, host names, GPU UUIDs and credentials out of a report.

The stand-ins are `~` and `$USER`, so that a redacted command can still be pasted by its owner.
"""

import contextlib
import getpass
import os
import re
import socket
from collections.abc import Iterable
from typing import NamedTuple

from ..model import codec
from ..model.report import Report

#: Fields that hold our own vocabulary or a package's name, and never anything of the user's.
_STRUCTURAL = {
    "id", "severity", "layer", "status", "state", "verdict", "op", "route", "device", "devices", "phase", "kind",
    "depth", "name", "module", "package", "launcher", "installer", "family", "compute_mode", "key", "created", "peer",
    "case", "output", "envdoctor", "archs", "targets", "origin", "require", "ignore", "library", "disabled",
}  # fmt: skip
#: Names that are also ordinary words here. They are hidden in paths and addresses, but not in a sentence.
_WORDS = {
    "root", "user", "admin", "test", "tests", "guest", "ubuntu", "debian", "linux", "centos", "fedora", "localhost",
    "python", "torch", "pytorch", "cuda", "nvidia", "conda", "docker", "slurm", "build", "data", "host", "node",
    "driver", "memory", "runner", "worker", "server", "default", "system", "kernel", "rank", "check", "error",
    "will", "mark", "small", "long", "first", "module", "package", "cluster", "login", "compute", "master", "local",
    "install", "nvcc", "nvrtc", "random", "scatter", "graph", "batch", "train", "model", "index", "envdoctor",
}  # fmt: skip
_TECHNICAL = {"torch", "pytorch", "cuda", "nvidia", "python", "conda", "pip", "envdoctor"}
_SECRETS = [
    (re.compile(r"(?<=://)(?!git@)[^/\s'\"]+@"), "***@"),
    (
        re.compile(r"(?i)([?&][\w-]*(?:token|key|secret|signature|sig|password|credential|auth)[\w-]*=)[^&\s'\"]+"),
        r"\1***",
    ),
    (
        re.compile(
            r"(?i)((?:token|secret|password|passwd|api[_-]?key|access[_-]?key)\w{0,20}['\"]?\s?[=:]\s?['\"]?)[^\s'\"&,]{6,}"
        ),
        r"\1***",
    ),
    (re.compile(r"(?i)\b(Bearer|Basic) [\w.+/=~-]{16,}"), r"\1 ***"),
    (re.compile(r"(?<=/t/)[a-z]{2}-[0-9a-f-]{20,}"), "***"),  # a conda channel's token
    (re.compile(r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|pypi-|sk-|AKIA)[A-Za-z0-9_-]{16,}"), "***"),
    (re.compile(r"(?<![\w.])(?!127\.)\d{1,3}(?:\.\d{1,3}){3}(?=\]?[:<,] ?\d{2,5}\b)"), "<host>"),
    (re.compile(r"(?<=connect to \()[^,\s]+(?=, \d)"), "<host>"),  # as torch.distributed words it
    (re.compile(r"\b(GPU|MIG)-[0-9a-fA-F]{4,8}(?:-[0-9a-fA-F]+)*\b"), r"\1-<uuid>"),
]
_END = r"(?![\w-]|\.\w)"
#: What follows these inside a path belongs to a package or to the system, whatever the user is called.
_NOT_PERSONAL = re.compile(r"-packages/|/lib/python\d|^/usr/|^/lib|://(?:download\.pytorch|data\.pyg)\.org")


class Identity(NamedTuple):
    users: frozenset[str]
    homes: frozenset[str]
    hosts: frozenset[str]

    @classmethod
    def current(cls) -> "Identity":
        users = {os.environ.get(name, "") for name in ("USER", "LOGNAME", "SUDO_USER", "SLURM_JOB_USER")}
        homes = {os.path.expanduser("~"), os.path.realpath(os.path.expanduser("~"))}
        with contextlib.suppress(KeyError, OSError):
            users.add(getpass.getuser())
        with contextlib.suppress(KeyError, ImportError):
            import pwd

            users.add(pwd.getpwuid(os.getuid()).pw_name)
        hosts = {
            socket.gethostname(),
            *(os.environ.get(name, "") for name in ("SLURMD_NODENAME", "SLURM_SUBMIT_HOST", "MASTER_ADDR")),
        }
        hosts |= {host.partition(".")[0] for host in hosts if not host[:1].isdigit()}
        return cls(
            frozenset(users - {""}),
            frozenset(home.rstrip("/") for home in homes) - {""},
            frozenset(hosts - {"", "127.0.0.1"}),
        )


def _any_of(names: Iterable[str]) -> str:
    return "(?:" + ("|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)") + ")"


class Redactor:
    def __init__(self, who: Identity, vocabulary: Iterable[str] = ()) -> None:
        """`vocabulary` has further words that a sentence needs, such as the names of packages."""
        words = _WORDS | {part for word in vocabulary for part in re.split(r"[-_]", word.lower())}
        self.home = re.compile(rf"(?<![\w./~-]){_any_of(who.homes)}{_END}")
        self.someones_home = re.compile(
            r"(?<![\w.~-])(/home/|/Users/|[A-Z]:\\+Users\\+|/mnt/[a-z]/Users/)(?!\$|conda/)"
            r"([^/\\\s'\":]+(?: [A-Z]\w+(?=[/\\]))?)"
        )
        self.users, self.words = who.users, words
        anyone = _any_of(who.users)
        self.user_in_path = re.compile(rf"(?i)(?<=/){anyone}(?![a-z0-9]|\.\w)|(?<![\w.-]){anyone}(?=@)")
        distinctive = _any_of(name for name in who.users if len(name) > 3 and name.lower() not in words)
        self.user = re.compile(rf"(?i)(?<![a-z0-9$]){distinctive}(?![a-z0-9])")
        plain = [host for host in who.hosts if host.lower() not in words and (len(host) > 3 or not host.isalpha())]
        self.host = re.compile(
            rf"(?<![\w-]){_any_of(plain)}(?![\w-])(?:\.[a-z][\w-]*(?:\.[a-z][\w-]*)+)?"
            rf"|(?:(?<=@)|(?<=on )|(?<=to )|(?<=\[)|(?<=\()){_any_of(who.hosts - words)}(?=[:,\])]|$)"
        )

    def __call__(self, text: str, other_homes: bool = True) -> str:
        for pattern, replacement in _SECRETS:
            text = pattern.sub(replacement, text)
        text = self.home.sub("~", text)
        if other_homes:
            text = self.someones_home.sub(lambda at: at[1] + ("$USER" if at[2] in self.users else "SOMEONE"), text)
        text = self.user.sub("${USER}", self.user_in_path.sub(self._user_in_path, text))
        return self.host.sub("<host>", text)

    def _user_in_path(self, found: re.Match[str]) -> str:
        before = re.split(r"[\s'\"=]|:(?!//)", found.string[max(0, found.start() - 500) : found.start()])[-1]
        ordinary = found[0].lower() in self.words or len(found[0]) <= 3
        # Under the home folder, a folder called `torch` or `a` gives nothing away.
        if ordinary and (_NOT_PERSONAL.search(before) or before.startswith(("~", "git+", "http"))):
            return found[0]
        # Nor does torch_cluster or cuda-12, for a user of that name.
        longer = found.string[found.end() : found.end() + 1] in ("_", "-")
        return found[0] if longer and found[0].lower() in _TECHNICAL else "${USER}" if longer else "$USER"


def _requote(fix: str) -> str:
    """The shell expands neither stand-in inside single quotes, so move them outside."""

    def outside(quoted: re.Match[str]) -> str:
        return re.sub(r"^'(\w+=)?~/", r"\1~/'", re.sub(r"\$USER|\$\{USER\}", "'\"${USER}\"'", quoted[0]))

    return "\n".join(re.sub(r"'[^']*'", outside, line) if line.startswith("  ") else line for line in fix.split("\n"))


def redacted(report: Report, keep_node: bool = False, who: Identity | None = None, to_paste: bool = False) -> Report:
    """With `keep_node`, a report made under a scheduler or launcher keeps the short names of the job's nodes.

    With `to_paste`, fixes keep folders such as /home/shared, for a reader who is about to run them.
    """
    who, facts = who or Identity.current(), report.facts
    job = facts.job if facts else None
    nodes = {node for node in (job and job.node, *(rank.node for rank in report.ranks)) if node and node != "<host>"}
    keep = keep_node and job is not None
    hosts = who.hosts - nodes if keep else who.hosts | nodes
    redact = Redactor(who._replace(hosts=hosts), [package.name for package in facts.packages] if facts else [])

    def change(field: str, text: str) -> str:
        if field == "node":
            return text if keep else "<host>"
        if field in _STRUCTURAL or (field == "command" and text == report.command):
            return text
        changed = redact(text, other_homes=not (to_paste and field == "fix"))
        return _requote(changed) if field == "fix" and changed != text else changed

    return codec.map_text(report, change)
