"""Parses other people's Python code. None of it is run."""

import ast
import warnings

#: What parsing can raise. A file that is nested too deeply gives one of the last two.
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


def statements(source: str | bytes) -> list[ast.stmt]:
    """Those at the top level. There are none in what cannot be parsed."""
    try:
        return parse(source).body
    except UNPARSABLE:
        return []


def insists(attempt: ast.Try) -> bool:
    """Whether a `try` only gives the failure another message."""
    return all(_gives_up(handler.body) for handler in attempt.handlers)


def _gives_up(handler: list[ast.stmt]) -> bool:
    match handler:
        case [*_, ast.Raise()]:
            return True
        case [ast.If(test=ast.UnaryOp(op=ast.Not()), body=[ast.Raise(exc=ast.Call())], orelse=[])]:
            return True  # raises unless a flag is set, and has nothing to fall back on
    return False
