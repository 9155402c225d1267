"""Reads data files without running any code from them."""
