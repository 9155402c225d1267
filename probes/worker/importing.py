"""Imports a library in a fork of the worker that has imported torch, and says all that happened."""

from __future__ import annotations

import contextlib
import importlib
import logging
import os
import sys
import threading
import traceback
import warnings
from typing import Iterator

import torch

from ..cuda import driver
from ..platforms import system
from ..routes import probe_files
from . import garbage, loads, survey
from .confinement import COMPILE, Confinement, Refused
from .protocol import Skip, describe_error, their_frames
from .results import Imported, ImportFailure

MOST_WARNINGS = 20


def load(module: str, probes: str | None, has_gpu: bool, seconds: float, with_settings: bool) -> Imported:
    """`probes` says where its probes are, if they are wanted. A file given to --probe is a library and its probes."""
    torch.set_num_threads(1)  # a thread pool does not survive a fork
    if has_gpu:
        # Many libraries ask whether CUDA is available. This way that does not start it, so this process can be forked.
        os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    sys.argv = [module]  # some parse it
    said: list[str] = []
    failed: dict[str, str] = {}
    failure = probes_failure = found = None
    confinement = Confinement(with_settings)
    # The user has asked for a --probe file to be run, and it may well build its operations.
    is_users_file = probes is not None and os.path.isabs(probes)
    confined = contextlib.nullcontext() if is_users_file else confinement.applied()
    dll_folders: list[str] = []
    loads.note_dll_folders(dll_folders)
    showing_a_hang = system.printing_the_stack_after(0.9 * seconds)  # shortly before the doctor gives up
    with confined, showing_a_hang, _noting_warnings(said), loads.noting_failures(failed):
        imported = False
        try:
            if not is_users_file:
                with garbage.not_collected():
                    importlib.import_module(module)
                imported = True
            found = probe_files.load(probes) if probes else None
        except Skip:
            raise
        except BaseException as error:  # a library that calls sys.exit has failed too
            _skip_if_we_caused(error, confinement, failed)
            if imported and probes and not probe_files.is_ours(probes):
                probes_failure = describe_error(error)
            else:
                failure = _describe(error)
    return Imported(
        failure=failure,
        probes_failure=probes_failure,
        warnings=list(dict.fromkeys(said))[:MOST_WARNINGS],
        disabled=getattr(found, "DISABLED", []),
        ops={name: probe.gpu_only for name, probe in getattr(found, "PROBES", {}).items()},
        loaded=sorted(set(map(os.path.realpath, survey.loaded_libraries())) - set(failed)),
        failed=failed,
        forkable=not system.CAN_FORK or (threading.active_count() == 1 and not driver.is_started()),
        dll_folders=dll_folders,
    )


def _chain(error: BaseException | None, explicit: bool) -> Iterator[BaseException]:
    """It and what it was raised from. Unless `explicit`, also what was being handled when it was raised."""
    seen = []
    while error and error not in seen:
        seen.append(error)
        yield error
        error = error.__cause__ or (None if explicit else error.__context__)


def _skip_if_we_caused(error: BaseException, confinement: Confinement, failed: dict[str, str]) -> None:
    """A library that compiles itself only because its binary would not load is broken all the same."""
    if COMPILE in confinement.refused:
        if not failed:
            raise Skip("it compiles code when it is imported") from None
    elif any(isinstance(each, Refused) for each in _chain(error, explicit=False)):
        raise Skip(f"its import has to {confinement.refused[-1]}") from None


def _describe(error: BaseException) -> ImportFailure:
    chain = list(_chain(error, explicit=True))
    frames = [frame for each in chain for frame in traceback.extract_tb(each.__traceback__)]
    detail = describe_error(error)
    if isinstance(error, Refused) and error.__context__:
        detail = f"it tried to compile itself on import, after {describe_error(error.__context__)}"
    elif len(chain) > 1 and str(chain[-1]) not in detail:
        detail = f"{describe_error(chain[-1])}\nwhich led to {detail}"
    return ImportFailure(
        detail=detail,
        trace=their_frames(chain[-1]) or their_frames(error),
        errors=[describe_error(each) for each in _chain(error, explicit=False)],
        cause=describe_error(chain[-1]),
        modules=[frame.filename for frame in frames if frame.name == "<module>"],
    )


@contextlib.contextmanager
def _noting_warnings(said: list[str]) -> Iterator[None]:
    """Both those of `warnings` and those of `logging`."""
    handle = logging.Logger.handle

    def note(logger: logging.Logger, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            with contextlib.suppress(TypeError, ValueError):  # logging itself survives a bad format
                said.append(record.getMessage())
        handle(logger, record)

    logging.Logger.handle = note  # type: ignore[assignment, method-assign]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield
        finally:
            logging.Logger.handle = handle  # type: ignore[method-assign]
            said[:0] = [str(warning.message) for warning in caught if warning.category is UserWarning]
