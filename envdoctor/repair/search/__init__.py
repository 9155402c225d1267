"""Chooses one set of builds, and verifies it against the indexes."""
