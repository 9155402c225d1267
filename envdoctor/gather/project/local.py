"""The packages whose source is in the project: whether each is needed, built, up to date and the one installed."""

import os
from dataclasses import replace
from functools import cached_property

from ...model.packages import canonical
from ...model.project import LocalPackage, Necessity, OtherCopy
from ...platforms import layout
from ...tables import toml
from .. import imports
from ..disk import is_within, names_in, read_text
from ..distributions import Distribution
from . import copies, setup_py
from .installed import Installed
from .lists import without_login
from .tree import ENOUGH_CODE

#: Unpacking or copying a built tree gives its files times this far apart.
_SAME_TIME = 60


class Source:
    """One folder that pip could install. `listed` has those that the project's requirements name."""

    def __init__(self, folder: str, listed: list[str], installed: Installed) -> None:
        self.folder, self.listed, self.installed = folder, listed, installed
        self.tree, self.survey, self.files = installed.tree, installed.survey, installed.tree.files
        script = os.path.join(folder, "setup.py")
        self.setup = setup_py.read(self.files, script) if os.path.exists(script) else setup_py.Setup()
        self.modules = list(dict.fromkeys(each.module for each in self.setup.extensions if each.module))
        self.is_root = folder == self.files.root

    @cached_property
    def name(self) -> str:
        try:
            declared = str(toml.parse(read_text(os.path.join(self.folder, "pyproject.toml")))["project"]["name"])
        except (ValueError, KeyError, TypeError):
            declared = ""
        guess = self.modules[0].partition(".")[0] if self.modules else os.path.basename(self.folder)
        return canonical(self.setup.name or declared or guess)

    @cached_property
    def top_modules(self) -> list[str]:
        names = [module.partition(".")[0] for module in self.modules]
        return list(dict.fromkeys([*names, self.name.replace("-", "_")]))

    @cached_property
    def distribution(self) -> Distribution | None:
        everything = self.installed.by_name
        from_here = (each for each in everything.values() if self._is_this_folder(each.source))
        return everything.get(self.name) or next(from_here, None)

    def _is_this_folder(self, source: str | None) -> bool:
        return bool(source and os.path.realpath(source) == os.path.realpath(self.folder))

    @cached_property
    def necessity(self) -> Necessity:
        unguarded = self.tree.unguarded
        if self.is_root:
            always_built = any(not each.conditional for each in self.setup.extensions)
            imported = any(module.rpartition(".")[2] in unguarded for module in self.modules)
            return "certain" if always_built or imported else "likely"
        if self.folder in self.listed:
            return "certain"
        if any(is_within(folder, self.folder) for folder in self.tree.self_building):
            return "optional"
        # A module may be named by its whole path from the project's folder, whose first part says nothing of it.
        path_from_root = self.files.name(self.folder).replace("/", ".") + "."
        inner = [module.removeprefix(path_from_root) for module in self.modules]
        compiled = [module.partition(".")[0] for module in inner] or self.top_modules
        by_name = inner == self.modules and any(self.tree.is_needed_outside(name, self.folder) for name in compiled)
        by_folder = self.tree.is_needed_outside(os.path.basename(self.folder), self.folder)
        if by_name or (by_folder and any(name in unguarded for name in compiled)) or self._is_reached_from_outside():
            if not self.tree.is_own(self.folder) and not self.setup.builds_for_torch:
                return "likely"  # a vendored library's C code is often only a speed-up
            # A project that lists some of its own packages has left the others out on purpose.
            return "likely" if set(self.listed) - {self.files.root} else "certain"
        is_imported = any(name.lower() in self.tree.imported for name in (*compiled, self.top_modules[-1]))
        may_be_needed = self.tree.code_files < ENOUGH_CODE and self.tree.is_own(self.folder)
        return "likely" if is_imported or may_be_needed else "optional"

    def _is_reached_from_outside(self) -> bool:
        """Code outside its folder imports one of its compiled modules, perhaps by way of a file inside."""
        named = [module for module in self.modules if module.rpartition(".")[2] in self.tree.unguarded]
        return bool(named and self.tree.graph.reached_from_outside(self.files.name(self.folder)).keys() & named)

    def describe(self) -> LocalPackage:
        compiled = bool(self.setup.extensions)
        package = LocalPackage(self.name, self.files.name(self.folder), self.necessity, compiled)
        in_a_package = os.path.exists(os.path.join(self.folder, "__init__.py")) and self.folder not in self.listed
        package = replace(package, runs_in_place=self.is_root or in_a_package, other_copy=self._other_copy())
        if compiled:
            return self._with_state(package)
        is_there = self.is_root or self.distribution or imports.locate(self.top_modules[0], self.survey)
        return package if is_there else replace(package, state="unbuilt")

    def _with_state(self, package: LocalPackage) -> LocalPackage:
        found = {module: self._binaries_of(module) for module in self.modules}
        everything = [path for paths in found.values() for path in paths]
        if not all(each.module for each in self.setup.extensions):
            everything += self._under(self.tree.binaries)
            for location in filter(None, (imports.locate(name, self.survey) for name in self.top_modules)):
                everything += imports.binaries_under(location)
            if self.distribution:
                everything += self.distribution.recorded_binaries
        usable = [path for path in everything if os.path.exists(path) and not imports.is_foreign(path, self.survey)]
        unbuilt = [module for module, paths in found.items() if not set(paths).intersection(usable)]
        if usable:
            unbuilt = [module for module in unbuilt if setup_py.Extension(module, False) in self.setup.extensions]
        in_place = self._under(list(dict.fromkeys(usable)))
        package = replace(package, unbuilt=tuple(unbuilt), in_place=tuple(map(self.files.name, in_place)))
        if not usable:
            return replace(package, state="other-python" if everything else "unbuilt")
        if unbuilt:
            return replace(package, state="unbuilt")
        built_here = in_place or (self.distribution and self._is_this_folder(self.distribution.source))
        newest = max(self._under(self.tree.native_sources), key=os.path.getmtime, default=None)
        if built_here and newest and os.path.getmtime(newest) > max(map(os.path.getmtime, usable)) + _SAME_TIME:
            return replace(package, state="outdated", changed=self.files.name(newest))
        return package

    def _under(self, paths: list[str]) -> list[str]:
        """Those in this folder, and not in a package of its own inside it."""
        inner = [os.path.dirname(path) + os.sep for path in self.tree.setups if path.startswith(self.folder + os.sep)]
        inner = [folder for folder in inner if folder != self.folder + os.sep]
        own = [path for path in paths if path.startswith(self.folder + os.sep) and not path.startswith(tuple(inner))]
        return [path for path in own if not path.startswith(os.path.join(self.survey.prefix, "lib"))]

    def _binaries_of(self, module: str) -> list[str]:
        """Built in place or installed, for any Python."""
        *packages, last = module.split(".")
        folders = [os.path.join(site, *packages) for site in self.survey.path]
        if mapped := self.survey.editable.get(module.partition(".")[0]):
            folders.append(os.path.join(mapped, *packages[1:]) if packages else os.path.dirname(mapped))
        paths = self._under(self.tree.binaries)
        paths += [
            os.path.join(folder, name)
            for folder in folders
            for name in names_in(folder)
            if name.endswith((".so", ".pyd"))
        ]
        return [path for path in paths if os.path.basename(path).partition(".")[0] == last]

    def _other_copy(self) -> OtherCopy | None:
        if not self.distribution or self._is_this_folder(self.distribution.source):
            return None
        source = self.distribution.source
        # The current folder may be the project, where an import finds the project's own copy first.
        path = [site for site in self.survey.path if not self._is_this_folder(site)]
        native = []
        if source and os.path.isdir(source):
            pairs = [(own, source + own.removeprefix(self.folder)) for own in self._under(self.tree.native_sources)]
            native = [(own, other) for own, other in pairs if os.path.isfile(other)]
        folders = self.setup.package_dirs
        for name in self.top_modules:
            theirs = imports.locate(name, self.survey._replace(path=path)) or ""
            inner = folders.get(name, os.path.join(folders.get("", ""), name))
            ours = os.path.join(self.folder, inner)
            if theirs and is_within(theirs, ours):
                return None
            if native or (os.path.isdir(theirs) and os.path.isdir(ours)):
                ours = ours if os.path.isdir(theirs) else ""
                return copies.compare(ours, theirs, without_login(source) if source else None, native)
        return None

    def builds_with(self, folder: str) -> bool:
        """Its setup.py has the path of a folder inside it, whole or in parts, and that is no Python subpackage."""
        is_subpackage = os.path.exists(os.path.join(os.path.dirname(folder), "__init__.py"))
        if is_subpackage or not folder.startswith(self.folder + os.sep):
            return False
        inner = layout.as_listed(os.path.relpath(folder, self.folder))
        strings = self.setup.strings
        return any(inner in text for text in strings) or strings.issuperset(inner.split("/"))
