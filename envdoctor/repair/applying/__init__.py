"""Keeps an environment safe while it is changed: the lock, the rehearsal's copy, rollback and undo."""
