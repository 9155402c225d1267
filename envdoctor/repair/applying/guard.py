"""The way in: lock an environment, rehearse in a copy, change it all or not at all, and undo."""

import contextlib
import dataclasses
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...gather.install.fix_record import APPLIED, APPLYING, LAST, LOCK, STATE, UNDOING
from ...model.errors import ResourceError, UsageError
from ...model.facts import Python
from ...platforms import terminal
from ..tools import Tools
from . import confinement, later, layout, lock, tree
from .layout import prefix_of, refusal
from .rehearsal import Copy
from .snapshot import Snapshot

__all__ = ["Guard", "Transaction", "Undone", "prefix_of", "refusal"]

_HEARTBEAT = 0.5  # seconds
_KILLED_WITHIN = 3 * 10**9  # nanoseconds after the last heartbeat


class Undone(NamedTuple):
    when: str  # of the apply
    paths: int


class Transaction:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def protect(self, path: str) -> None:
        """Call before a file outside the environment is made or replaced, to have it rolled back and undone too."""
        self._snapshot.watch(os.path.abspath(path))


class Guard:
    """Entering takes the lock, and puts right what a killed run left."""

    def __init__(self, prefix: str, tools: Tools) -> None:
        self.prefix, self._tools = os.path.realpath(prefix), tools
        #: Where the recovery put package files that were changed after the kill. The user has to be told.
        self.set_aside: str | None = None
        self._recovery: Undone | None = None
        self._additions: set[str] = set()
        self._written_links: list[str] = []

    @property
    def recovered(self) -> bool:
        return self._recovery is not None

    def __enter__(self) -> "Guard":
        with contextlib.ExitStack() as stack, self._explained("lock or restore"):
            stack.enter_context(lock.held(self._state(LOCK), self.prefix))
            stack.callback(self._tidy)
            confinement.end_tools(self.prefix)
            with _uninterrupted():
                self._recover()
            with contextlib.suppress(OSError):  # an undo must work on a full disk
                Path(self._state(".gitignore")).write_text("*\n")
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    @contextlib.contextmanager
    def rehearsal(self, python: Python) -> Iterator[Python]:
        """Yields the Python of a throwaway copy. Meanwhile, this process's variables are as if that were active."""
        copy = Copy(self.prefix, self._state("copy"))
        try:
            self._tools.say("Copying the environment")
            with self._explained("copy"):
                copy.make(confinement.may_link(self.prefix, self._tools))
            executable = copy.moved(os.path.abspath(python.executable))
            if not executable.startswith(copy.folder):  # a link from elsewhere
                executable = copy.moved(os.path.realpath(python.executable))
            if not executable.startswith(copy.folder):
                raise UsageError(f"{python.executable} is not in {self.prefix}. Pass that environment's own Python.")
            with _variables(copy.variables(os.environ)), confinement.confined(self.prefix, self._tools):
                yield dataclasses.replace(python, executable=executable, prefix=copy.folder)
            self._additions, self._written_links = copy.additions(), copy.written_links()
        finally:
            with _uninterrupted():
                tree.remove(copy.folder)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Any exception puts the environment back. Otherwise the change becomes the one that `undo` undoes."""
        if self._written_links:
            link = os.path.join(self.prefix, self._written_links[0])
            raise UsageError(
                f"The plan would write through the link {link}, into {os.path.realpath(link)}. Nothing was changed. "
                "Remove the link, and run this again."
            )
        snapshot = self._snapshot()
        try:
            with _heartbeat(snapshot.pulse), confinement.confined(self.prefix, self._tools):
                yield Transaction(snapshot)
            with self._explained("record the change to"):
                snapshot.complete()
        except BaseException:
            with _uninterrupted():
                confinement.end_tools(self.prefix)
                snapshot.free_reserve()
                self._restore(snapshot, snapshot.differences(snapshot.present()))
            raise
        with _uninterrupted():
            if snapshot.after:
                os.rename(snapshot.folder, self._state(APPLIED))
                self._keep_for_undo()
            Snapshot.discard(snapshot.folder)
            self._recovery = None

    def undo(self) -> Undone:
        """After a kill, the recovery was the undo that the user means, and no earlier apply is undone."""
        if self._recovery:
            return self._recovery
        if not Snapshot.exists(self._state(LAST)):
            raise UsageError(f"There is nothing to undo: no apply is recorded in {self.prefix}.")
        snapshot = Snapshot.load(self.prefix, self._state(LAST))
        present = snapshot.present()
        later.refuse_if_edited(snapshot, present)
        with _uninterrupted():
            os.utime(snapshot.pulse)
            snapshot.folder = self._state(UNDOING)
            os.rename(self._state(LAST), snapshot.folder)
            return self._restore(snapshot, later.to_undo(snapshot, present))

    def _state(self, name: str) -> str:
        return os.path.join(self.prefix, STATE, name)

    def _snapshot(self) -> Snapshot:
        self._tools.say("Saving the environment")
        may_link = confinement.may_link(self.prefix, self._tools)
        try:
            with self._explained("save"):
                return Snapshot.take(self.prefix, self._state(APPLYING), self._additions, may_link)
        except BaseException:
            with _uninterrupted():
                Snapshot.discard(self._state(APPLYING))
            raise

    def _restore(self, snapshot: Snapshot, paths: set[str]) -> Undone:
        with self._explained("restore"):
            lost = snapshot.restore(paths)
            Snapshot.discard(snapshot.folder)
        if lost:
            raise ResourceError(
                f"{self.prefix} is restored, except for files that a program has rewritten in place: "
                f"{', '.join(lost)}. Reinstall the packages that they belong to."
            )
        return Undone(snapshot.when, len(paths))

    def _keep_for_undo(self) -> None:
        Snapshot.discard(self._state(LAST))
        Snapshot.load(self.prefix, self._state(APPLIED)).trim()
        os.rename(self._state(APPLIED), self._state(LAST))

    def _recover(self) -> None:
        tree.remove(self._state("copy"))
        if Snapshot.exists(self._state(APPLIED)):
            self._keep_for_undo()
        for stage in (APPLYING, UNDOING):
            if Snapshot.exists(self._state(stage)):
                self._tools.say("Restoring the environment after an interrupted run")
                self._recovery = self._resume(Snapshot.load(self.prefix, self._state(stage)), stage)
            Snapshot.discard(self._state(stage))

    def _resume(self, snapshot: Snapshot, stage: str) -> Undone:
        """Days may have passed since the kill. What was written in them is the user's, and is never deleted."""
        snapshot.free_reserve()
        present = snapshot.present()
        paths = snapshot.differences(present)
        if stage == UNDOING:
            paths &= later.to_undo(snapshot, present)
        killed = os.stat(snapshot.pulse).st_mtime_ns + _KILLED_WITHIN
        own, of_packages = later.after_kill(snapshot, present, paths, killed)
        if of_packages:
            self.set_aside = tempfile.mkdtemp(prefix="set-aside-", dir=self._state(""))
            for path in of_packages:
                os.makedirs(os.path.join(self.set_aside, os.path.dirname(path)), exist_ok=True)
                shutil.move(os.path.join(self.prefix, path), os.path.join(self.set_aside, path))
        return self._restore(snapshot, paths - own)

    def _tidy(self) -> None:
        shutil.rmtree(self._state(layout.TRASH), ignore_errors=True)
        with contextlib.suppress(OSError):
            if set(os.listdir(self._state(""))) == {LOCK, ".gitignore"}:
                os.unlink(self._state(".gitignore"))

    @contextlib.contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ResourceError(
                f"Could not {verb} {self.prefix}: {error}. Put that right, and run this again."
            ) from None


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C has no effect until this short piece of work is done."""
    numbers = terminal.INTERRUPTS if threading.current_thread() is threading.main_thread() else ()
    with contextlib.ExitStack() as stack:
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield


@contextlib.contextmanager
def _heartbeat(file: str) -> Iterator[None]:
    """Keeps touching the file, so that the next run can tell when this one was killed."""
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(_HEARTBEAT):
            with contextlib.suppress(OSError):
                os.utime(file)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


@contextlib.contextmanager
def _variables(changes: dict[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        os.environ.update(earlier)
