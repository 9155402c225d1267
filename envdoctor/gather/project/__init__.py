"""Reads the PROJECT of `check`, running none of its code. Only a check that has one imports this and its parsers."""
