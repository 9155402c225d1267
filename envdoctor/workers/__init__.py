"""Child processes: starting them, calling them with a deadline, and cleaning up after them."""
