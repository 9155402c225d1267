"""What an environment held before a change, and the way back to it."""

import contextlib
import filecmp
import gzip
import hashlib
import json
import os
import shutil
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...gather.install.fix_record import JOURNAL, STATE
from ...platforms import files
from . import layout, tree
from .tree import Entry, Tree

_SECOND = 10**9
#: Given up before a restore, so that a full disk has room for the folders that must be made again.
_RESERVE = 4 * 2**20


@dataclass
class Snapshot:
    """Lives in `folder`, which holds a journal and a spare of each file. Without the journal, it is debris."""

    prefix: str
    folder: str
    when: str
    folders: list[str]
    others: list[str]  # the other names that the prefix had
    singles: list[str] = field(default_factory=list)  # watched one by one, whether they exist or not
    #: In a project's folder, the only paths outside site-packages that are not the user's. Otherwise None.
    packaged: list[str] | None = None
    before: Tree = field(default_factory=dict)
    #: Once the change is complete: the paths that it touched, as it left them.
    after: dict[str, Entry | None] = field(default_factory=dict)

    @classmethod
    def take(cls, prefix: str, folder: str, expected: Iterable[str], may_link: bool) -> "Snapshot":
        folders = layout.folders(prefix)
        others = set(os.listdir(prefix)) - folders
        snapshot = cls(prefix, folder, time.strftime("%Y-%m-%d %H:%M"), sorted(folders), sorted(others))
        packaged = {*expected, *layout.listed(prefix)}
        snapshot.singles = sorted(tree.with_parents(path for path in packaged if layout.top(path) not in folders))
        if layout.is_project(prefix):
            snapshot.packaged = sorted(packaged)
        os.makedirs(os.path.join(folder, "files"))
        with open(os.path.join(folder, "reserve"), "wb") as file:
            file.write(os.urandom(_RESERVE))
        Path(snapshot.pulse).touch()
        snapshot._keep(tree.scan(prefix, folders, snapshot.singles), may_link)
        os.utime(snapshot.pulse)
        return snapshot

    @staticmethod
    def exists(folder: str) -> bool:
        return os.path.exists(os.path.join(folder, JOURNAL))

    @classmethod
    def load(cls, prefix: str, folder: str) -> "Snapshot":
        with gzip.open(os.path.join(folder, JOURNAL)) as file:
            saved = json.load(file)
        for name in ("before", "after"):
            saved[name] = {path: values and Entry(*values) for path, values in saved[name].items()}
        return cls(prefix, folder, **saved)

    @staticmethod
    def discard(folder: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, JOURNAL))
        tree.remove(folder)

    @property
    def pulse(self) -> str:
        """A file whose time says when envdoctor was last changing the environment."""
        return os.path.join(self.folder, "pulse")

    def watch(self, path: str) -> None:
        """Adds one more file, which may lie anywhere, and the folders that would be made for it."""
        paths = [os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))]
        if os.path.islink(path):
            paths.append(os.path.realpath(path))  # a writer may replace the link, or write through it
        while not os.path.isdir(paths[-1]):
            paths.append(os.path.dirname(paths[-1]))
        names = (each.removeprefix(self.prefix + os.sep) for each in paths)
        new = [name for name in names if name and name not in self.singles and name != self.prefix]
        self.singles += new
        unsaved = (name for name in new if layout.top(name) not in self.folders)
        self._keep(tree.scan(self.prefix, (), unsaved), may_link=False)

    def present(self) -> Tree:
        listed = layout.listed(self.prefix)
        folders = sorted({*self.folders, *map(layout.top, listed)} - set(self.others))
        packaged = None if self.packaged is None else sorted({*self.packaged, *listed})
        if (folders, packaged) != (self.folders, self.packaged):
            self.folders, self.packaged = folders, packaged
            with contextlib.suppress(OSError):  # a restore removes the records that name them, and may be cut short
                self._save()
        return tree.scan(self.prefix, self.folders, self.singles)

    def differences(self, present: Tree) -> set[str]:
        paths = {path for path in {*self.before, *present} if not self._is_unchanged(path, present.get(path))}
        if self.packaged is None:
            return paths
        watched = tree.with_parents(self.packaged) | set(self.singles)
        return {path for path in paths if path in watched or layout.is_for_packages(path)}

    def complete(self) -> None:
        present = self.present()
        self.after = {path: present.get(path) for path in self.differences(present)}
        self._save()

    def free_reserve(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(self.folder, "reserve"))

    def trim(self) -> None:
        """Keeps only the spares of what changed."""
        wanted = set(map(self._spare, self.after))
        for spare in os.scandir(os.path.join(self.folder, "files")):
            if spare.path not in wanted:
                self._delete(spare.path)

    def restore(self, paths: Collection[str]) -> list[str]:
        """Needs no free space, and may be repeated after a kill. Returns the files whose contents are lost."""
        self.free_reserve()
        ordered = sorted(paths)
        for path in ordered:
            tree.make_writable(os.path.dirname(os.path.join(self.prefix, path)))
        lost = [path for path in ordered if self._is_lost(path)]
        for path in reversed(ordered):
            self._clear(path)
        for path in ordered:
            self._put_back(path)
        for path in sorted({*ordered, *map(os.path.dirname, ordered)} & self.before.keys(), reverse=True):
            tree.set_attributes(os.path.join(self.prefix, path), self.before[path])
        return lost

    def _keep(self, found: Tree, may_link: bool) -> None:
        spares = {path: self._spare(path) for path, entry in found.items() if entry.is_file}
        tree.duplicate(self.prefix, found, spares, self.folder, may_link)
        # File times are coarse, so a file that was written just now could be written again with no sign.
        recent = time.time_ns() - 2 * _SECOND
        for path, entry in found.items():
            self.before[path] = entry._replace(changed=0) if entry.changed > recent else entry
        self._save()

    def _save(self) -> None:
        saved = {name: value for name, value in vars(self).items() if name not in ("prefix", "folder")}
        draft = os.path.join(self.folder, "draft")
        with open(draft, "wb") as file:
            file.write(gzip.compress(json.dumps(saved).encode(), compresslevel=1))
        os.replace(draft, os.path.join(self.folder, JOURNAL))

    def _delete(self, file: str) -> None:
        files.delete(file, os.path.join(self.prefix, STATE, layout.TRASH))

    def _spare(self, path: str) -> str:
        return os.path.join(self.folder, "files", hashlib.sha256(os.fsencode(path)).hexdigest()[:32])

    def _is_unchanged(self, path: str, now: Entry | None) -> bool:
        before = self.before.get(path)
        if not before or not now or not before.looks_like(now):
            return False
        if not before.is_file or before.changed == now.changed:
            return True
        file, spare = os.path.join(self.prefix, path), self._spare(path)
        if not os.path.exists(spare):  # a restore that was cut short has put it back
            return True
        filecmp.clear_cache()
        return os.path.samefile(file, spare) or filecmp.cmp(file, spare, shallow=False)

    def _is_lost(self, path: str) -> bool:
        """Whether a program wrote into a file that shares its contents with its spare."""
        before, spare = self.before.get(path), tree.entry(self._spare(path))
        if not before or not spare:
            return False
        return (spare.size, spare.modified // _SECOND) != (before.size, before.modified // _SECOND)

    def _clear(self, path: str) -> None:
        whole, before = os.path.join(self.prefix, path), self.before.get(path)
        now = tree.entry(whole)
        if not now or (before and before.is_file and not os.path.exists(self._spare(path))):
            return
        if not now.is_folder:
            self._delete(whole)
        elif not (before and before.is_folder) and not os.listdir(whole):
            os.rmdir(whole)

    def _put_back(self, path: str) -> None:
        whole, before = os.path.join(self.prefix, path), self.before.get(path)
        if not before or os.path.lexists(whole):
            return
        os.makedirs(os.path.dirname(whole), exist_ok=True)
        if before.is_folder:
            os.mkdir(whole)
        elif before.target is not None:
            files.make_link(before.target, whole)
        elif os.path.exists(self._spare(path)):
            _move(self._spare(path), whole)


def _move(source: str, destination: str) -> None:
    """The destination never holds half a file, even if it is on another disk."""
    try:
        os.rename(source, destination)
    except OSError:
        os.rename(shutil.copy2(source, destination + STATE), destination)
