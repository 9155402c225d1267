"""Turns what the findings need into commands."""
