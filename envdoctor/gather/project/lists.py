"""Reads one list of requirements, with what it includes: pip's format, conda's, or pyproject.toml."""

import os
import re
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlsplit

import pip_requirements_parser as pip
import yaml
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ...model.packages import canonical
from ...model.project import Demand
from ...tables import projects, toml
from .. import declared, manifests
from .files import Files

MOST_LINES = 5_000
#: [channel::]name[ version[ build]], where = may stand for either space.
_CONDA_SPEC = re.compile(r"(?:\S+::)?([\w.-]+) *([<>=!~]*[\d*][^ =]*(?:(?<=[<>!~=])=[^ =]*)*)?(?:[ =](\S+))?(\[.*\])?")
_TORCH_INDEX = re.compile(r"pytorch\.org/whl/(?:nightly/|test/)?(cu\d+|cpu)\b")
_PUBLIC_INDEX = re.compile(r"https?://(pypi\.org|pypi\.python\.org|download\.pytorch\.org|data\.pyg\.org)/")
_NAMES_CUDA = ("pytorch-cuda", "cudatoolkit", "cuda-version")


def cuda_of_tag(text: str) -> str | None:
    """11.8 for a version or a build string with cu118 or cuda11.8 in it."""
    found = re.search(r"cu(?:da)?(9|1\d)\.?(\d)", text)
    if found:
        return f"{found[1]}.{found[2]}"
    return "cpu" if "cpu" in text else None


def without_login(url: str) -> str:
    parts = urlsplit(url)
    account = "git@" if parts.scheme.endswith("ssh") else ""
    if not parts.netloc:
        return url
    return parts._replace(netloc=account + parts.netloc.rpartition("@")[2], query="").geturl()


def repository_of(url: str) -> str:
    """owner/name, in lower case."""
    path = urlsplit(url).path.partition("@")[0].rstrip("/").removesuffix(".git")
    return "/".join(path.lower().split("/")[-2:])


def _specifier(text: str) -> str:
    try:
        return str(SpecifierSet(text))
    except InvalidSpecifier:  # such as conda's 1.2|1.4, or OpenSSL's 1.1.1w
        return ""


def _conda_versions(text: str) -> str:
    """To conda, =1.2 means 1.2.*"""
    loose = re.fullmatch(r"=?([\d.]*\d)(\.?\*)?", text)
    return f"=={loose[1]}.*" if loose else _specifier(text)


def _from_conda(name: str) -> str:
    for manifest in manifests.everything().values():
        if name in map(canonical, (manifest.install.conda or "", *manifest.install.other_conda_names)):
            return manifest.distribution
    return projects.FROM_CONDA.get(name, name)


class Listing:
    def __init__(self, files: Files, python: str) -> None:
        self.files = files
        self.markers = declared.marker_variables(python)
        self.paths: list[str] = []
        self.folders: list[str] = []  # of the local packages that it names
        self.cuda: str | None = None
        self._demands: list[Demand] = []
        self._constraints: dict[str, str] = {}
        #: As pip takes them. They are for `fix` alone, and never reach a report: any part of a URL may be a token.
        self.index_options: list[str] = []
        self._own_index = False
        self._lines = 0

    @property
    def demands(self) -> list[Demand]:
        demands = []
        for demand in self._demands:
            if demand.name in self._constraints:
                demand = replace(demand, versions=_specifier(f"{demand.versions},{self._constraints[demand.name]}"))
            if self._own_index and demand.origin == "index":
                demand = replace(demand, origin="own-index")
            demands.append(demand)
        return demands

    def read(self, path: str) -> "Listing":
        if path.lower().endswith((".yml", ".yaml")):
            self._environment(path)
        elif path.lower().endswith(".toml"):
            self._pyproject(path)
        else:
            self._requirements(path, constraints=False)
        return self

    def _requirements(self, path: str, constraints: bool) -> None:
        if path in self.paths:
            return
        self.paths.append(path)
        for line in pip.preprocess(self.files.text(path)):
            if not isinstance(line, pip.CommentLine):
                self.add_line(line.line, path, line.line_number, constraints)

    def add_line(self, text: str, path: str, line: int | None = None, constraints: bool = False) -> None:
        """A line in pip's format."""
        self._lines += 1
        if self._lines > MOST_LINES:
            if self._lines == MOST_LINES + 1:
                self.files.refuse(path, f"only the first {MOST_LINES:,} requirements are read", line)
            return
        try:
            wanted, options, _ = pip.get_line_parser()(text)
            if options.editables:
                self._add(pip.build_editable_req(options.editables[0]), path, line, constraints)
            elif wanted.strip():
                self._add(pip.build_install_req(wanted), path, line, constraints)
        except Exception:  # the parser lets through the errors of optparse, shlex, packaging and urllib
            self.files.refuse(path, "pip would not understand this line", line)
            return
        if not wanted.strip():
            self._indexes(options)
        for included in options.requirements or ():
            self._include(included, path, line, constraints)
        for included in options.constraints or ():
            self._include(included, path, line, constraints=True)

    def _indexes(self, options: Any) -> None:
        main = [options.index_url] if options.index_url else []
        given = {"--index-url": main, "--extra-index-url": options.extra_index_urls, "-f": options.find_links}
        for option, urls in given.items():
            for url in urls or ():
                if not _PUBLIC_INDEX.match(url):
                    self._own_index = True
                    self.index_options += [option, url]
        if main and (found := _TORCH_INDEX.search(main[0])):
            self.cuda = self.cuda or cuda_of_tag(found[1])

    def _include(self, included: str, path: str, line: int | None, constraints: bool) -> None:
        included = included.removeprefix("file:")
        if "://" in included:
            self.files.refuse(path, "it includes a URL, and a check stays offline", line)
        elif not projects.AUXILIARY.search(os.path.basename(included).lower()):
            self._requirements(os.path.normpath(os.path.join(os.path.dirname(path), included)), constraints)

    def _add(self, parsed: Any, path: str, line: int | None, constraints: bool) -> None:
        marker = parsed.marker or (parsed.req and parsed.req.marker)
        if marker and not marker.evaluate(self.markers):
            return
        name = canonical(parsed.name or "")
        versions = str(parsed.req.specifier) if parsed.req else ""
        if name == "torch":
            self.cuda = cuda_of_tag(unquote(versions).partition("+")[2]) or self.cuda
        extras = tuple(sorted(parsed.req.extras)) if parsed.req else ()
        demand = Demand(name, unquote(versions), self.files.place(path, line), extras=extras)
        if constraints:
            self._constraints[name] = versions
        elif parsed.link:
            self._add_link(demand, parsed.link, path)
        elif name and os.path.isfile(os.path.join(os.path.dirname(path), parsed.name, "setup.py")):
            self.folders.append(os.path.join(os.path.dirname(path), parsed.name))
        elif name:
            self._demands.append(demand)

    def _add_link(self, demand: Demand, link: Any, path: str) -> None:
        if link.is_vcs:
            _ = urlsplit(link.url).port  # raises where a / or # in a password makes it look like a path
            demand = replace(demand, origin="url", repository=without_login(link.url))
            if not demand.name:  # most repositories are named after their package
                guess = os.path.basename(link.subdirectory_fragment or repository_of(link.url))
                demand = replace(demand, name=_from_conda(canonical(guess)), necessity="likely")
            self._demands.append(demand)
        elif link.scheme in ("", "file") and not pip.is_archive_file(link.path):
            relative = re.sub(r"\[.*\]$", "", link.path).replace("\\", "/")
            places = [os.path.join(base, relative) for base in (os.path.dirname(path), self.files.root)]
            folder = os.path.normpath(next(filter(os.path.exists, places), places[0]))
            if demand.name and not os.path.isdir(folder):  # `pip freeze` notes where conda's builder had it
                self._demands.append(demand)
            else:
                self.folders.append(folder)
        elif demand.name:
            self._demands.append(replace(demand, origin="url"))

    def _environment(self, path: str) -> None:
        self.paths.append(path)
        try:
            document = yaml.compose(self.files.text(path), yaml.SafeLoader)
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            self.files.refuse(path, "it is not valid YAML", mark.line + 1 if mark else None)
            return
        entries = _list_under(document, "dependencies")
        if document and not entries:
            self.files.refuse(path, "it has no list of dependencies")
        for entry in entries:
            if isinstance(entry, yaml.ScalarNode):
                self._add_conda(entry.value, path, entry.start_mark.line + 1)
            for each in _list_under(entry, "pip"):
                text = re.sub(r"\s+#.*", "", str(each.value))
                self.add_line(text, path, each.start_mark.line + 1)

    def _add_conda(self, text: str, path: str, line: int) -> None:
        found = _CONDA_SPEC.fullmatch(re.sub(r"(?<=[<>=,]) +", "", text.strip()))
        if not found:
            self.files.refuse(path, "conda would not understand this line", line)
            return
        name, versions, build = _from_conda(canonical(found[1])), _conda_versions(found[2] or ""), found[3] or ""
        if name == "torch":
            self.cuda = cuda_of_tag(build) or self.cuda
        elif name == "cpuonly":
            self.cuda = "cpu"
        elif name in _NAMES_CUDA and (pinned := re.match(r"==(\d+\.\d+)", versions)):
            self.cuda = self.cuda or pinned[1]
        if not projects.CONDA_SYSTEM.fullmatch(name):
            self._demands.append(Demand(name, versions, self.files.place(path, line), "likely", "conda"))

    def _pyproject(self, path: str) -> None:
        try:
            document = toml.parse(self.files.text(path))
            project, tools = document.get("project", {}), document.get("tool", {})
            poetry = tools.get("poetry", {}).get("dependencies", {})
            if project or poetry:
                self.paths.append(path)
            listed = project.get("dependencies", [])
            if not isinstance(listed, list):
                raise TypeError
            for text in listed:
                self.add_line(text, path)
            if python := _specifier(project.get("requires-python", "")):
                self._demands.append(Demand("python", python, self.files.name(path)))
            included = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
            for each in [included] if isinstance(included, str) else included:
                self._include(each, path, None, constraints=False)
            for name, versions in poetry.items():
                if isinstance(versions, str):  # a table is for an extra, a platform or another source
                    versions = re.sub(r"^(?=\d)", "==", re.sub(r"^(\^|~(?!=))", ">=", versions))
                    self._demands.append(Demand(canonical(name), _specifier(versions), self.files.name(path)))
        except (ValueError, RecursionError) as error:
            line = re.search(r"at line (\d+)", str(error))
            self.files.refuse(path, "it is not valid TOML", int(line[1]) if line else None)
        except (TypeError, AttributeError):
            self.files.refuse(path, "its dependencies are not laid out as pyproject.toml requires")


def _list_under(node: Any, key: str) -> list[Any]:
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if name.value == key and isinstance(value, yaml.SequenceNode):
                return list(value.value)
    return []
