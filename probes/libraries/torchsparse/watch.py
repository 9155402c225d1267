"""What `run` watches of torchsparse."""

from ...contracts.api import Watch

WATCH = Watch(sparse_packages=("torchsparse",))
