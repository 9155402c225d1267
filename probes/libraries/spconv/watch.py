"""What `run` watches of spconv."""

from ...contracts.api import Watch

WATCH = Watch(sparse_packages=("spconv",))
