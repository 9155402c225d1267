from hypothesis import settings

#: Property tests are the same on every run, and quick.
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
