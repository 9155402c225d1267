"""Reads what the watched processes write (probes/watch/events.py), and decides which of it stands."""

import contextlib
import itertools
import shutil
from pathlib import Path

from ..probes.watch import events
from ..probes.watch.events import Counts, Death, Found, Joining

_CRASH_MARKS = ("Fatal Python error: ", "Windows fatal exception: ")


class Journal:
    def __init__(self, folder: Path, ignore: tuple[str, ...]) -> None:
        self.folder, self.ignore = folder, ignore
        self._read_so_far = 0
        #: The first error. What other ranks and threads say after it mostly follows from it.
        self.error: Found | None = None
        self.warnings: dict[str, Found] = {}
        self.is_joining = False
        self.deaths: list[Death] = []
        self.counts: dict[int, Counts] = {}
        #: By the message of the exception that torch raised, the latest last.
        self._refused: dict[str, Found] = {}
        (folder / events.JOURNAL).touch()

    def read(self) -> list[Found]:
        """Returns the warnings that are new."""
        known = len(self.warnings)
        with open(self.folder / events.JOURNAL, "rb") as file:
            file.seek(self._read_so_far)
            for line in file:
                if line.endswith(b"\n"):  # or it is still being written
                    self._read_so_far += len(line)
                    with contextlib.suppress(ValueError):  # a process was killed as it wrote
                        self._add(events.decode(line))
        return list(self.warnings.values())[known:]

    def _add(self, event: events.Event) -> None:
        if isinstance(event, Counts):
            self.counts[event.process] = event
        elif isinstance(event, Joining):
            self.is_joining = True
        elif isinstance(event, Death):
            self.deaths.append(event)
            causes = [found for message, found in self._refused.items() if message in event.log]
            if causes and not self.error:
                self.error = causes[-1]._replace(ends_script=event.of == "script")
        elif event.raised:
            self._refused.pop(event.raised, None)
            self._refused[event.raised] = event
        elif event.severity != "error" or event.id in self.ignore:
            self.warnings.setdefault(event.id, event)
        elif not self.error:
            self.error = event

    def is_cleaning_up(self) -> bool:
        """Whether the script's own main thread was stopped, and is still on its way out."""
        with contextlib.suppress(OSError):
            self.read()
        return bool(self.error and self.error.ends_script and not self.is_joining)

    def last_refused(self) -> Found | None:
        return next(reversed(self._refused.values()), None)

    def main_stack(self) -> str:
        """Where a signal found the script's own process, as faulthandler words it."""
        with contextlib.suppress(OSError):
            return _text(self.folder / (_text(self.folder / events.MAIN_PROCESS) + events.STACK_SUFFIX))
        return ""

    def crashed_children(self) -> list[tuple[str, str]]:
        """Who, and the stack. One that checked nothing is a helper, which may be meant to fail."""
        crashed = []
        for each in self.counts.values():
            with contextlib.suppress(OSError):
                stack = _text(self.folder / f"{each.process}{events.STACK_SUFFIX}")
                if stack.startswith(_CRASH_MARKS) and str(each.process) != _text(self.folder / events.MAIN_PROCESS):
                    crashed.append((each.who, stack))
        return crashed

    def keep_input(self, found: Found) -> list[str]:
        """Copies it to the current folder, never over an existing file. Returns a line of evidence."""
        if not found.saved:
            return []
        try:
            for number in itertools.count(1):
                path = f"envdoctor-input-{number}.pt" if number > 1 else "envdoctor-input.pt"
                with contextlib.suppress(FileExistsError), open(path, "xb") as copy:
                    with open(self.folder / found.saved, "rb") as saved:
                        shutil.copyfileobj(saved, copy)
                    break
        except OSError as error:
            return [f"the input could not be saved: {error}"]
        command = f"envdoctor data {path}" if found.is_seen_by_data else f'torch.load("{path}")'
        return [f"the input is saved: {command}"]


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
