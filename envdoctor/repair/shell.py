"""The lines of a fix: shell commands for the examined interpreter and its installer. None is ever run here."""

from collections.abc import Sequence

from ..model.facts import Facts
from ..platforms import shell


def lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def command(*words: str, **variables: str) -> str:
    """One line of a fix. Every word is quoted, since names and paths come from the examined environment."""
    if len(words) == 2 and words[0] == "unset":
        return "  " + shell.CURRENT.unset(words[1])
    return "  " + shell.CURRENT.command(words, variables)


def export(**variables: str) -> str:
    return "  " + shell.CURRENT.export(variables)


class Installers:
    """pip, uv and conda, aimed at the examined environment."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.python = facts, facts.python

    def bare_pip(self, verb: str, *words: str, **variables: str) -> str:
        """For a fix whose earlier lines have made sure that there is a pip."""
        if self.python.installer == "uv":
            without_yes = [word for word in words if word != "-y"]
            return command("uv", "pip", verb, "--python", self.python.executable, *without_yes, **variables)
        return command(self.python.executable, "-m", "pip", verb, *words, **variables)

    def pip(self, verb: str, *words: str) -> str:
        if self.python.installer == "none":
            return lines(command(self.python.executable, "-m", "ensurepip"), self.bare_pip(verb, *words))
        return self.bare_pip(verb, *words)

    def conda(self, *words: str) -> str:
        tool, prefix = self.python.conda or "conda", self.python.prefix or ""
        return command(tool, "install", "-p", prefix, "-c", "conda-forge", *words)

    def conda_reinstall(self, *wanted: str, keeping: Sequence[str] = ()) -> str:
        """Each is a name, or a name with =version and =build."""
        if self.python.conda not in ("mamba", "micromamba"):
            return self.conda("--force-reinstall", *wanted, *keeping)
        # Their --force-reinstall removes a package, and then fails if the package cache has been cleaned.
        names = [each.partition("=")[0] for each in wanted]
        remove = command(self.python.conda, "remove", "-p", self.python.prefix or "", "--force", *names)
        return lines(remove, self.conda(*wanted, *keeping))

    def from_conda(self, name: str) -> bool:
        package = self.facts.package(name)
        return bool(self.python.conda and package and package.installer == "conda")
