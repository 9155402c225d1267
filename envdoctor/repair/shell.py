"""The lines of a fix: shell commands for the examined interpreter and its installer. None is ever run here."""

import os
from collections.abc import Iterable

from ..model.facts import Facts, Python
from ..platforms import layout, shell
from .actions import CondaInstall, InstallWheels, Uninstall


def lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def command(*words: str, **variables: str) -> str:
    """One line of a fix. Every word is quoted, since names and paths come from the examined environment."""
    if len(words) == 2 and words[0] == "unset":
        return "  " + shell.CURRENT.unset(words[1])
    return "  " + shell.CURRENT.command(words, variables)


def export(**variables: str) -> str:
    return "  " + shell.CURRENT.export(variables)


def put_first_on_path(variable: str) -> str:
    return "  " + shell.CURRENT.put_first_on_path(variable)


def in_folder(folder: str, line: str) -> str:
    return "  " + shell.CURRENT.in_folder(folder, line.strip())


def on_success(first: str, second: str) -> str:
    return "  " + shell.CURRENT.on_success(first.strip(), second.strip())


def conda_commands(python: Python, action: CondaInstall) -> list[list[str]]:
    tool, prefix = python.conda or "conda", python.prefix or ""
    install = [tool, "install", "-p", prefix, "-c", "conda-forge"]
    if not action.again:
        return [[*install, *action.specs]]
    if tool not in ("mamba", "micromamba"):
        return [[*install, "--force-reinstall", *action.specs]]
    # Their --force-reinstall removes a package, and then fails if the package cache has been cleaned.
    return [[tool, "remove", "-p", prefix, "--force", *action.again], [*install, *action.specs]]


def for_uv(words: Iterable[str]) -> list[str]:
    """pip's options as uv takes them. It ignores --index-url wherever the user has configured a default index."""
    return ["--index" if word == "--index-url" else word for word in words if word != "-y"]


def install_options(action: InstallWheels) -> list[str]:
    """What follows `pip install`, or `uv pip install`."""
    options = ["--force-reinstall"] if action.again else []
    if not action.dependencies:
        options.append("--no-deps")
    if action.fresh:
        options.append("--no-cache-dir")
    return [*options, *action.requirements, *action.index]


class Installers:
    """pip, uv and conda, aimed at the examined environment."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.python = facts, facts.python

    def bare_pip(self, verb: str, *words: str, **variables: str) -> str:
        """For a fix whose earlier lines have made sure that there is a pip."""
        if self.python.installer == "uv":
            return command("uv", "pip", verb, "--python", self.python.executable, *for_uv(words), **variables)
        return command(self.python.executable, "-m", "pip", verb, *words, **variables)

    def pip(self, verb: str, *words: str) -> str:
        if self.python.externally_managed:
            own = os.path.join(".venv", layout.INTERPRETERS[0])
            return lines(
                "pip may not change this Python, which is the system's. Work in an environment of your own:",
                command(self.python.executable, "-m", "venv", "--system-site-packages", ".venv"),
                command(own, "-m", "pip", verb, *words),
            )
        if self.python.installer == "none":
            return lines(command(self.python.executable, "-m", "ensurepip"), self.bare_pip(verb, *words))
        return self.bare_pip(verb, *words)

    def conda(self, *specs: str) -> str:
        return self.text(CondaInstall(specs))

    def text(self, action: InstallWheels | Uninstall | CondaInstall) -> str:
        match action:
            case InstallWheels():
                return self.pip("install", *install_options(action))
            case Uninstall(names):
                return self.pip("uninstall", "-y", *names)
            case CondaInstall(cuda=cuda):
                variables = {"CONDA_OVERRIDE_CUDA": cuda} if cuda else {}
                return lines(*(command(*words, **variables) for words in conda_commands(self.python, action)))

    def from_conda(self, name: str) -> bool:
        package = self.facts.package(name)
        return bool(self.python.conda and package and package.installer == "conda")
