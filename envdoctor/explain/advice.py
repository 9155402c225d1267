"""Fills in the templates of the catalog from what a log shows, and words their commands for its platform.

In a template, `{name}` stands for a value: a detail of the message, a fact of the setting, or one of the steps in
steps.toml. An alternative that needs a value that is not known is passed over; a line that starts with `?` is only
left out. Some values are empty, and so are mere conditions, such as `{windows}`, `{linux}`, `{conda}` and `{arm}`.
A line indented by two spaces is a command, written for a POSIX shell, with `pip` for the installer.
"""

import re
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ..model.units import dotted, numbers
from ..probes import libraries
from ..tables import cuda, wheels
from . import pythons
from .catalog import Catalog, Template
from .diagnosis import Diagnosis
from .setting import Setting

if TYPE_CHECKING:
    from ..model.manifest import Manifest

_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
#: Text from a log goes into a command only if no shell could make anything else of it. < and > need quotes around them.
#: Even in double quotes, bash replaces a ! from its history, unless = follows.
_PLAIN = re.compile(r"(?!-)(?:[\w.+=,/:@#*<>-]|!=)*", re.ASCII)
#: The oldest that torch 2.8 to 2.14 are built for.
_RECENT_CUDA = (12, 6)
_ASSIGNMENT = re.compile(r"""([A-Z][A-Z_\d]*)=("[^"]*"|\S*)\s*""")
#: The first generation that torch's oldest current CUDA has no code for. An older driver rules it out.
_BLACKWELL = 100
#: The last toolsets of Visual Studio 2019, 2017 and 2015, each with the first CUDA whose every update works with it.
_TOOLSETS = {"14.29": (10, 2), "14.16": (10, 0), "14.0": (8, 0)}
#: For a torch that today's sources no longer support, the day by which the next had come out.
_SUPERSEDED: dict[tuple[int, ...], str] = {
    (0, 4): "2018-12-07",
    (1, 0): "2019-05-01",
    (1, 1): "2019-08-08",
    (1, 2): "2019-10-10",
    (1, 3): "2020-01-16",
    (1, 4): "2020-04-21",
    (1, 5): "2020-07-28",
    (1, 6): "2020-10-27",
    (1, 7): "2021-03-04",
    (1, 8): "2021-06-15",
    (1, 9): "2021-10-21",
    (1, 10): "2022-03-10",
    (1, 11): "2022-06-28",
    (1, 12): "2022-10-28",
    (1, 13): "2023-03-15",
}


class Adviser:
    def __init__(self, diagnosis: Diagnosis, shown: Setting, known: Catalog, python: str = "python") -> None:
        self._shown, self._python = shown, python
        self._steps = dict(known.steps)
        values = _of_setting(shown) | _of_package(diagnosis.suspect, shown, known) | dict(diagnosis.details)
        values["older_toolset"] = _older_toolset(shown, values.get("cuda_needed"))
        if shown.python and (changed := values.get("changed")):
            is_out_of_reach = pythons.obstacle(f"pip install {changed}{values['versions']}", shown.python)
            values["not_for_this_python"] = "" if is_out_of_reach else None
        if shown.release and shown.building:  # pip found it under that name, and its release may be pinned
            values["same_release"] = f"{shown.building}=={shown.release}"
        self._values = {name: value for name, value in values.items() if value is not None}
        if library := known.libraries.get(diagnosis.suspect or ""):
            in_place = () if library.build else ("{checkout}{build}",)
            self._steps["build"] = library.build + self._steps["build"]
            self._steps["install"] = in_place + (library.install or ("{build}",)) + self._steps["install"]

    def words(self, *templates: Template) -> str:
        """The first alternative that can be filled in."""
        text = re.sub(r"^the ", "The ", self._filled(sum(templates, ())) or "")
        return "\n".join(line for each in text.split("\n") for line in self._for_platform(each))

    def _filled(self, template: Template) -> str | None:
        for alternative in template:
            lines = [(line, self._line(line.removeprefix("?"))) for line in alternative.strip("\n").split("\n")]
            if all(filled is not None or line.startswith("?") for line, filled in lines):
                return "\n".join(filled for _, filled in lines if filled)
        return None

    def _line(self, line: str) -> str | None:
        is_command = _PLACEHOLDER.sub("", line).startswith("  ")
        values = {}
        for name in _PLACEHOLDER.findall(line):
            value = self._filled(self._steps[name]) if name in self._steps else self._values.get(name)
            if value is None or (is_command and name not in self._steps and not _is_safe(value, name, line)):
                return None
            values[name] = value if name in self._steps else " ".join(value.splitlines())
        return _PLACEHOLDER.sub(lambda found: values[found[1]], line)

    def _for_platform(self, line: str) -> list[str]:
        if not line.startswith("  "):
            return [line]
        installer = "uv pip" if self._shown.uv else f"{self._interpreter()} -m pip"
        command = re.sub(r"(?<!\S)(?<!uv )pip(?= (?:un)?install| check| cache)", lambda _: installer, line.strip())
        command = re.sub(r"^python(?= setup\.py)", lambda _: self._interpreter(), command)
        if self._shown.uv:
            command = command.replace("uninstall -y", "uninstall")
        commands = _in_powershell(command) if self._shown.platform == "Windows" else [command]
        obstacle = pythons.obstacle(command, self._shown.python)
        return [*([obstacle] if obstacle else []), *(f"  {each}" for each in commands)]

    def _interpreter(self) -> str:
        if self._shown.platform == "Windows" and self._python != "python":
            return "& '" + self._python.replace("'", "''") + "'"
        return shlex.quote(self._python)


def _is_safe(value: str, name: str, line: str) -> bool:
    is_quoted = line.partition(f"{{{name}}}")[0].count('"') % 2 == 1
    return bool(_PLAIN.fullmatch(value)) and (is_quoted or not re.search(r"[<>*!]", value))


def _in_powershell(command: str) -> list[str]:
    if command.startswith("unset "):
        return [f"$env:{name} = $null" for name in command.split()[1:]]
    if command.startswith("rm -rf "):
        return [f"Remove-Item -Recurse -Force -ErrorAction Ignore {', '.join(command.split()[2:])}"]
    command = command.removeprefix("export ")
    commands = []
    while found := _ASSIGNMENT.match(command):
        value = found[2].strip('"')
        commands.append(f'$env:{found[1]} = "{value}"')
        command = command[found.end() :]
    return [*commands, command] if command else commands


def _of_setting(shown: Setting) -> dict[str, str | None]:
    values = {name: value for name, value in asdict(shown).items() if isinstance(value, str) and value}
    conditions = {(shown.platform or "Linux").lower(): True, "conda": shown.conda, "arm": shown.arm}
    version, build, nvcc = numbers(shown.torch), numbers(shown.torch_cuda), numbers(shown.nvcc)
    conditions |= {"isolated": shown.isolated, "for_recent_cuda": (nvcc or build) >= (12, 1)}
    conditions |= {"cuda_thirteen": (nvcc or build) >= (13,), "cuda_not_shown": not (nvcc or build)}
    published = {each for release in wheels.TORCH.values() for each in release.cuda}
    for_nvcc = max((each for each in published if each[:1] == nvcc[:1] and each <= max(nvcc, (11, 6))), default=None)
    for_gpu = _build_for_gpu(shown)
    return {
        **values,
        **{name: "" for name, holds in conditions.items() if holds},
        "sm": str(shown.sm) if shown.sm else None,
        "torch_release": dotted(version) or None,
        "torch_superseded": _SUPERSEDED.get(version[:2]),
        "torch_minor": dotted(version[:2]) or None,
        "torch_tag": wheels.tag(build) if build in published or (build and version) else None,
        "tag_for_gpu": wheels.tag(for_gpu) if for_gpu else None,
        "tag_for_nvcc": wheels.tag(for_nvcc) if for_nvcc else None,
        "cuda_for_gpu": dotted(cuda.FIRST_RELEASE.get(shown.sm or 0, ())) or None,
    }


def _build_for_gpu(shown: Setting) -> tuple[int, ...] | None:
    """The CUDA of a published torch that fits the card, the driver and Python. It is the lowest that is recent and is
    no step back from what the log shows. None where the log leaves the card open, since no build fits every card."""
    python, driver = numbers(shown.python), numbers(shown.driver_cuda)
    if not shown.sm and not (driver and driver < cuda.FIRST_RELEASE[_BLACKWELL]):
        return None
    newest_on_index = {
        build: version
        for version, release in sorted(wheels.TORCH.items())
        for build in release.cuda
        if not python or release.python[0] <= python[1] <= release.python[1]
    }
    fitting = [
        build
        for build, version in newest_on_index.items()
        if (not shown.sm or _runs_on(shown.sm, version, build)) and (not driver or build[0] <= driver[0])
    ]
    fitting = [build for build in fitting if newest_on_index[build] >= numbers(shown.torch)[:2]] or fitting
    lowest = max(_RECENT_CUDA, numbers(shown.torch_cuda), numbers(shown.nvcc)[:1])
    return min((build for build in fitting if build >= lowest), default=max(fitting, default=None))


def _runs_on(sm: int, version: tuple[int, ...], build: tuple[int, ...]) -> bool:
    return wheels.has_code_for(sm, version, build) and build >= cuda.FIRST_RELEASE.get(sm, ())


def _older_toolset(shown: Setting, cuda_needed: str | None) -> str | None:
    """One that is older than the MSVC that failed, and fits the toolkit, which is older than `cuda_needed`."""
    toolkit = numbers(shown.nvcc or cuda_needed)[:2]
    for toolset, first_cuda in _TOOLSETS.items():
        if (not shown.msvc or numbers(toolset) < numbers(shown.msvc)) and (not toolkit or toolkit >= first_cuda):
            return toolset
    return None


def _manifest(module: str) -> "Manifest | None":
    """That one alone, which is quicker than reading them all."""
    if not (path := libraries.having("manifest.toml").get(module)):
        return None
    from ..gather import manifests

    return manifests.parse(module, Path(path).read_text(encoding="utf-8"))


def _of_package(package: str | None, shown: Setting, known: Catalog) -> dict[str, str | None]:
    """`source` is what pip needs in order to build it, where that is known and is not a folder of the user's."""
    if not package:
        return {}
    manifest = _manifest(package)
    source = known.distribution(package.replace("-", "_"))
    values = {"package": package, "distribution": source}
    if not manifest:
        is_plain = source and package not in known.libraries
        return values | {"source": source, "needs_no_torch": "" if is_plain else None}
    install = manifest.install
    source = install.sources[-1].url.partition("@")[0] if install.sources else manifest.distribution
    builds_at = install.builds_at or (install.wheel_page or "").rpartition("/")[0] or None
    values |= {"distribution": manifest.distribution, "builds_at": builds_at, "build_note": install.build_note}
    values |= {"force_build_variable": install.force_build_variable, "ops_variable": install.ops_variable}
    values["source"] = None if install.build_note or not (manifest.binaries or install.sources) else source
    if (values["source"] or "").startswith("git+") and source.endswith(".git"):
        values["repository"] = source.removeprefix("git+")
    version, build = numbers(shown.torch), numbers(shown.torch_cuda)
    values["release_for_torch"] = install.release_for(version)
    is_published = numbers(install.wheel_page_oldest_torch) <= version[:2] <= numbers(install.wheel_page_newest_torch)
    if install.wheel_page and build and is_published:
        minor = dotted(version[:2])
        values["wheel_page"] = install.wheel_page.format(torch=f"{minor}.0", torch_minor=minor, cuda=wheels.tag(build))
    return values
