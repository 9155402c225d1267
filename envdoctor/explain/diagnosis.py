"""Chooses the first real error among a log's hits, and orders its causes by what the log itself shows."""

import math
from typing import NamedTuple

from ..model.report import LogError
from . import catalog, sizes
from .catalog import LEVELS, Catalog, Signature
from .frames import Frames
from .logs import Hit


class Diagnosis(NamedTuple):
    error: LogError | None = None
    causes: tuple[str, ...] = ()
    upstream: str | None = None
    signature: str | None = None  # the id of the one that won


class _Candidate(NamedTuple):
    hit: Hit
    signature: Signature | None
    frames: Frames
    depth: float  # of the library that the signature is only for; infinite if it is for all


def diagnose(hits: list[Hit]) -> Diagnosis:
    candidates = _in_order(_candidates(hits, catalog.load()))
    if not candidates:
        return Diagnosis()
    first = _first_real(candidates)
    library = next(iter(first.frames.extensions or first.frames.libraries), None)
    error = LogError(first.hit.line, first.hit.quote, library)
    if not first.signature:
        return Diagnosis(error)
    causes = first.signature.causes
    in_extension = first.frames.in_extension()
    if in_extension and first.signature.causes_in_extension:
        causes = first.signature.causes_in_extension
    causes = sizes.causes_by_size(first.hit.text + first.hit.after[:400], causes, in_extension)
    elsewhere = [other.signature for other in candidates if other.signature and other.hit.row != first.hit.row]
    return Diagnosis(error, _singled_out_first(causes, elsewhere), first.signature.upstream, first.hit.signature)


def _candidates(hits: list[Hit], known: Catalog) -> list[_Candidate]:
    """The hits whose frames are what their signature asks for."""
    candidates = []
    for hit in hits:
        signature = known.signatures[hit.signature] if hit.signature else None
        frames = Frames(hit, known)
        depth = frames.depth_of(signature.only_in) if signature and signature.only_in else math.inf
        if depth is not None:
            candidates.append(_Candidate(hit, signature, frames, depth))
    return candidates


def _in_order(candidates: list[_Candidate]) -> list[_Candidate]:
    """By row, and on one row by the precedence that Signature describes. An exception as such comes last."""
    overridden = {
        (hit.row, hit.level, loser)
        for hit, signature, _, _ in candidates
        if signature
        for loser in (*signature.overrides, signature.refines)
    }

    def place(candidate: _Candidate) -> tuple[int, int, bool, bool, float]:
        hit, signature, _, depth = candidate
        gives_way = signature is None or signature.catch_all or (hit.row, hit.level, hit.signature) in overridden
        return hit.row, LEVELS.index(hit.level), signature is None, gives_way, depth

    return sorted(candidates, key=place)


def _first_real(candidates: list[_Candidate]) -> _Candidate:
    """An error beats whatever came before it: a log often has warnings, and tracebacks that were handled."""
    gravest = min((candidate.hit.level for candidate in candidates), key=LEVELS.index)
    first, *later = (candidate for candidate in candidates if candidate.hit.level == gravest)
    has_no_message = gravest == "vague" and not first.signature and not first.hit.text.partition(":")[2].strip()
    if has_no_message and later and later[0].hit.row <= first.hit.row + 2:
        return later[0]  # the message is below the exception's name
    return first


def _singled_out_first(causes: tuple[str, ...], elsewhere: list[Signature]) -> tuple[str, ...]:
    """Another line may single out one of the causes, as a warning about this GPU does for a missing kernel image."""
    for signature in elsewhere:
        likeliest = signature.causes[0]
        if likeliest in causes and len(signature.causes) < len(causes):
            return (likeliest, *(cause for cause in causes if cause != likeliest))
    return causes
