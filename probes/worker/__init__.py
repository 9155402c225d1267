"""A worker process, and the calls that the doctor makes into it."""
