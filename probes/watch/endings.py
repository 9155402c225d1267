"""Tells the doctor how a process or a thread died: by which exception, or where a signal found it."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import os
import signal
import sys
import threading
import traceback
import types
from typing import Any, Callable, Iterator

from . import events, journal, places

#: What to do when a process ends without an exception.
at_clean_end: list[Callable[[], object]] = []
#: What to do with an exception that ends a process or a thread, and with each that led to it.
at_death: list[Callable[[BaseException], object]] = []
_LAST_FRAMES = 12
_stack_file: str | None = None
_stack_descriptor = -1
_has_died = False


def watch_process() -> None:
    atexit.register(_at_exit)  # the first to be registered runs last
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _on_exception
    if hasattr(threading, "_register_atexit"):  # from Python 3.9
        threading._register_atexit(_before_joining)
    others = threading.excepthook

    def on_thread_exception(details: Any) -> None:
        if isinstance(details.exc_value, Exception):
            note("thread", details.exc_value)
        others(details)

    threading.excepthook = on_thread_exception
    if not faulthandler.is_enabled():  # or the user has asked for the stack on standard error
        _keep_stack_of_signals()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)


def _keep_stack_of_signals() -> None:
    global _stack_file, _stack_descriptor
    with contextlib.suppress(OSError):
        path = os.path.join(journal.folder, f"{os.getpid()}{events.STACK_SUFFIX}")
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)  # a signal may come at any time
        faulthandler.enable(descriptor, all_threads=False)
        if hasattr(faulthandler, "register"):
            faulthandler.register(signal.SIGTERM, descriptor, all_threads=False, chain=True)
        _stack_file, _stack_descriptor = path, descriptor


def _after_fork() -> None:
    journal.reset_counts()
    if _stack_file:
        _keep_stack_of_signals()


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _without_our_frames(trace: types.TracebackType | None) -> types.TracebackType | None:
    entries = []
    while trace:
        entries.append(trace)
        trace = trace.tb_next
    for entry in reversed(entries):
        if not entry.tb_frame.f_code.co_filename.startswith(places.OURS):
            trace = types.TracebackType(trace, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return trace


def note(of: str, error: BaseException) -> None:
    chain = list(_chain(error))
    for each in chain:
        for action in at_death:
            action(each)
        each.__traceback__ = _without_our_frames(each.__traceback__)
    # Python leaves out an exception that was replaced `from None`. It may be the one that has a finding.
    log = [line for each in reversed(chain) for line in _formatted(each)]
    frames = traceback.extract_tb(error.__traceback__)
    last = frames[-_LAST_FRAMES:]
    users = [frame for frame in frames[:-_LAST_FRAMES] if places.is_users_file(frame.filename)]
    stack = [places.line(frame.filename, frame.lineno or 0) for frame in (*users[-3:], *last)]
    summary = "".join(traceback.format_exception_only(type(error), error)).strip()
    journal.write(events.Death(of, journal.who(), summary, stack, "".join(log)))


def _formatted(error: BaseException) -> list[str]:
    return traceback.format_exception(type(error), error, error.__traceback__, chain=False)


def _note_own_death(error: BaseException) -> None:
    global _has_died
    if _has_died:
        return
    _has_died = True
    if journal.is_main_process():
        note("script", error)
    elif isinstance(error, Exception) and (journal.checked or journal.rank()):
        note("process", error)  # and not a helper such as `python -c "import x"`, which may be meant to fail


def _on_exception(kind: Any, error: BaseException, trace: Any) -> None:
    """Comes before Python waits for the other threads, which may be for ever."""
    _note_own_death(error)
    error.__traceback__ = _without_our_frames(trace)
    sys.__excepthook__(kind, error, error.__traceback__)


def _before_joining() -> None:
    others = [each for each in threading.enumerate() if not each.daemon and each is not threading.main_thread()]
    if others and journal.is_main_process():
        journal.write(events.Joining(len(others)))


def _at_exit() -> None:
    error = getattr(sys, "last_value", None)  # set even if the script has its own excepthook
    if error is not None:
        _note_own_death(error)
    finish(is_clean=not _has_died)
    if _stack_file:
        with contextlib.suppress(OSError):
            os.truncate(_stack_file, 0)  # on Windows it also gets the exceptions that a library has handled


def run_child(run: Callable[[], None]) -> None:
    """The body of a multiprocessing.Process."""
    global _has_died
    try:
        run()
    except BaseException as error:
        # torch.multiprocessing.spawn catches the exception, and exits while it handles it.
        cause = error.__context__ if isinstance(error, SystemExit) and error.code else error
        if isinstance(cause, Exception):
            _has_died = True
            note("process", cause)
        raise
    finally:
        finish(is_clean=not _has_died)
        if _stack_file:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":  # which deletes no open file
                    faulthandler.disable()
                    os.close(_stack_descriptor)
                os.remove(_stack_file)  # a long run starts many thousands of DataLoader workers


def finish(is_clean: bool) -> None:
    if is_clean:
        for action in at_clean_end:
            action()
    journal.write_counts()
