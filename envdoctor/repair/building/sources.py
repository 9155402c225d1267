"""Brings the source of a build into the scratch folder: from the user's folder, from git, or from an index."""

import contextlib
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit, urlunsplit

from ...gather.disk import is_within
from ...model.facts import Facts
from ..actions import Build
from ..installers.answers import NoSolution, Unreachable
from ..installers.wheels import Question, WheelInstaller
from ..tools import ToolFailed
from .copying import copy_tree, remove_modules
from .source_tree import SourceTree
from .toolchain import Obstacle

_GIT_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0", "GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "30",
    "GIT_LFS_SKIP_SMUDGE": "1", "GIT_DIR": None, "GIT_WORK_TREE": None, "GIT_INDEX_FILE": None, "LC_ALL": "C",
}  # fmt: skip
#: With their history, the submodules of pyg-lib are 600 MB.
_FETCH_SUBMODULES = ("submodule", "update", "--init", "--recursive", "--depth=1")
_FAILED_CONNECTION = re.compile(r"unable to access '\w+://(?:[^/\s]*@)?([\w.-]+)|ssh: .*? host(?:name)? ([\w.-]+)")
#: Neither pip nor uv will just download a source distribution. Each unpacks it and starts a Python there to build it.
#: As that Python's sitecustomize.py, this takes the files and ends it before any of the package's code has run.
_TAKE_THE_SOURCE = """\
import os, shutil
if not os.path.samefile(".", {here!r}):
    if os.path.exists("setup.py") or os.path.exists("pyproject.toml"):
        try:
            shutil.copytree(".", {copy!r}, symlinks=True)
        finally:
            os._exit(1)
"""


class Source(NamedTuple):
    folder: str
    origin: dict[str, Any] | None = None  # as direct_url.json has it


class GitUrl(NamedTuple):
    url: str
    revision: str
    subdirectory: str

    @classmethod
    def parse(cls, source: str) -> "GitUrl":
        parts = urlsplit(source.removeprefix("git+"))
        path, _, revision = parts.path.partition("@")
        subdirectory = parse_qs(parts.fragment).get("subdirectory", [""])[0]
        return cls(urlunsplit(parts._replace(path=path, fragment="")), revision, subdirectory)


class Sources:
    def __init__(self, facts: Facts, installer: WheelInstaller) -> None:
        self.facts, self.installer, self.tools = facts, installer, installer.tools
        self.copies: dict[str, str] = {}  # of each folder of the user's
        self._unpacked: dict[str, str] = {}

    def verify(self, build: Build) -> str | None:
        """Returns a folder to read the source in, unless that takes a clone. Raises Obstacle or Unreachable."""
        if build.from_folder:
            self._verify_folder(build)
            return build.source
        if not build.source.startswith("git+"):
            return self._unpack(build)
        url, revision, _ = GitUrl.parse(build.source)
        is_commit = re.fullmatch(r"[0-9a-f]{7,40}", revision)
        self._ask_remote(build, url, "HEAD" if is_commit else revision or "HEAD")
        return None

    def get(self, build: Build) -> Source:
        """Raises Obstacle, Unreachable or ToolFailed."""
        if build.from_folder:
            return Source(self._copy(build))
        if build.source.startswith("git+"):
            return self._clone(GitUrl.parse(build.source))
        is_archive = "://" in build.source
        return Source(self._unpack(build), {"url": _public(build.source), "archive_info": {}} if is_archive else None)

    def copy_of(self, folder: str) -> str:
        for root, copy in sorted(self.copies.items()):  # the outermost first
            if is_within(folder, root):
                return os.path.normpath(os.path.join(copy, os.path.relpath(os.path.realpath(folder), root)))
        return folder

    def _git(self, label: str, *words: str) -> str:
        return self.tools.run(label, ["git", *words], _GIT_VARIABLES).strip()

    def _ask_remote(self, build: Build, url: str, revision: str, repository: str | None = None) -> None:
        if not shutil.which("git"):
            raise Obstacle(f"The source of {build.package} is in a git repository. Install git.")
        place = ["-C", repository] if repository else []
        try:
            self._git(f"Looking for {_public(url)}", *place, "ls-remote", "--exit-code", "--", url, revision)
        except ToolFailed as failure:
            if failed := _FAILED_CONNECTION.search(failure.log):
                raise Unreachable(failed[1] or failed[2]) from None
            if not failure.log.strip():
                raise Obstacle(f"{_public(url)} has no branch or tag {revision}.") from None
            raise Obstacle(f"git cannot read {_public(url)}. It may have moved, or need a login.") from None

    def _verify_folder(self, build: Build) -> None:
        empty = SourceTree(build.source).empty_submodules(build.clone) if build.clone else []
        for repository, folder in empty:
            if not os.path.exists(os.path.join(repository, ".git")):
                raise Obstacle(
                    f"{folder} is empty, and {repository} is not a git clone, so the commit that belongs there is "
                    "unknown. Get the project with git clone --recursive."
                )
            url = self._submodule_url(repository, folder)
            if url and not url.startswith("."):  # a relative one is on the host that the clone came from
                self._ask_remote(build, url, "HEAD", repository)
        is_package = any(os.path.exists(os.path.join(build.source, each)) for each in ("setup.py", "pyproject.toml"))
        if not is_package and not any(is_within(build.source, folder) for _, folder in empty):
            raise Obstacle(
                f"{build.source} has no setup.py or pyproject.toml. Put the source of {build.package} there."
            )

    def _submodule_url(self, repository: str, folder: str) -> str | None:
        """The clone's own setting comes before that of .gitmodules."""
        with contextlib.suppress(ToolFailed):
            config = ["Reading .gitmodules", "-C", repository, "config"]
            for line in self._git(*config, "-f", ".gitmodules", "--get-regexp", r"\.path$").splitlines():
                key, _, path = line.partition(".path ")
                if os.path.normpath(os.path.join(repository, path)) == folder:
                    listed = self._git(*config, "-f", ".gitmodules", f"{key}.url")
                    return self._git(*config, "--default", listed, f"{key}.url")
        return None

    def _copy(self, build: Build) -> str:
        root = self._root(build)
        if self.copy_of(root) == root:
            copy = os.path.join(tempfile.mkdtemp(dir=self.tools.scratch), os.path.basename(root))
            os.mkdir(copy)
            self.tools.say(f"Copying {root}")
            checkouts = copy_tree(root, copy)
            self.copies[root] = copy
            for checkout in checkouts:
                self._lend_history(checkout)
        folder = self.copy_of(build.source)
        if build.compiled:
            remove_modules(folder)
        for repository, empty in SourceTree(build.source).empty_submodules(build.clone) if build.clone else ():
            words = ["-C", self.copy_of(repository), *_FETCH_SUBMODULES]
            self._git(f"Fetching {os.path.basename(empty)}", *words, "--", self.copy_of(empty))
        return folder

    def _root(self, build: Build) -> str:
        """The outermost of the project, the git clone, and what the setup.py reaches. Never the home folder."""
        source = Path(os.path.realpath(build.source))
        clone = next((each for each in (source, *source.parents) if (each / ".git").exists()), None)
        project = self.facts.project.folder if self.facts.project else None
        around = [each for each in (project, build.clone, clone, SourceTree(str(source)).outermost) if each]
        too_wide = [os.path.expanduser("~"), self.tools.scratch]
        roots = [os.path.realpath(each) for each in around if is_within(str(source), str(each))]
        roots = [root for root in roots if root != os.sep and not any(is_within(each, root) for each in too_wide)]
        return min(roots, key=len, default=str(source))

    def _lend_history(self, checkout: str) -> None:
        """Gives the copy a .git of its own, which reads the original's objects. A setup.py can do without one."""
        label, copy = "Copying the git history", self.copy_of(checkout)
        holder = tempfile.mkdtemp(dir=self.tools.scratch)
        with contextlib.suppress(ToolFailed):
            self._git(label, "clone", "--quiet", "--shared", "--no-checkout", checkout, holder)
            os.rename(os.path.join(holder, ".git"), os.path.join(copy, ".git"))
            self._git(label, "-C", copy, "read-tree", "HEAD")
            urls = self._git(label, "-C", checkout, "config", "--local", "--get-regexp", r"^(remote|submodule)\..*url$")
            for line in urls.splitlines():
                self._git(label, "-C", copy, "config", *line.split(" ", 1))

    def _clone(self, source: GitUrl) -> Source:
        url, folder = _public(source.url), tempfile.mkdtemp(dir=self.tools.scratch)
        label = f"Cloning {url}"
        self._git(label, "clone", "--filter=blob:none", "--", source.url, folder)
        if source.revision:
            self._git(label, "-C", folder, "checkout", source.revision, "--")
        self._git(label, "-C", folder, *_FETCH_SUBMODULES)
        vcs = {"vcs": "git", "commit_id": self._git(label, "-C", folder, "rev-parse", "HEAD")}
        origin: dict[str, Any] = {"url": url, "vcs_info": vcs}
        if source.revision:
            vcs["requested_revision"] = source.revision
        if source.subdirectory:
            origin["subdirectory"] = source.subdirectory
        return Source(os.path.join(folder, source.subdirectory), origin)

    def _unpack(self, build: Build) -> str:
        """A source distribution, by the environment's own installer and indexes."""
        if build.source in self._unpacked:
            return self._unpacked[build.source]
        label, holder = f"Downloading the source of {build.package}", tempfile.mkdtemp(dir=self.tools.scratch)
        copy = os.path.join(holder, "source")
        Path(holder, "sitecustomize.py").write_text(_TAKE_THE_SOURCE.format(here=os.getcwd(), copy=copy), "utf-8")
        words = ["--target", os.path.join(holder, "unused"), "--no-deps", "--no-build-isolation", "--no-cache-dir"]
        words += ["--no-binary", build.package, build.source]
        variables = {"PYTHONPATH": holder, "PIP_RETRIES": "1", "UV_HTTP_RETRIES": "1"}
        with contextlib.suppress(ToolFailed):
            self.installer.run(label, self.facts.python.executable, "install", *words, variables=variables)
        if not os.path.isdir(copy):
            with contextlib.suppress(NoSolution):  # which tells an index that has none from one that cannot be asked
                self.installer.resolve(label, Question([f"{build.package}<0"], only_wheels=[":all:"]))
            raise Obstacle(f"No source distribution could be got for {_public(build.source)}.")
        self._unpacked[build.source] = copy
        return copy


def _public(url: str) -> str:
    """Without a login. The user git of an ssh URL is none."""
    return re.sub(r"://(?!git@)[^/]*@", "://", url)
