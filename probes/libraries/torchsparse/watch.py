"""What `run` watches of torchsparse."""

from ...contracts.api import Watch


def _is_sparse_layer(module_class: type) -> bool:
    name = module_class.__name__
    return module_class.__module__.startswith("torchsparse.") and ("Conv" in name or "Pool" in name)


WATCH = Watch(sparse_layers=(_is_sparse_layer,))
