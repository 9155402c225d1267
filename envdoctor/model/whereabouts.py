"""What an error says is missing, and where on this machine it turned out to be."""

from collections.abc import Sequence
from typing import NamedTuple


class Lost(NamedTuple):
    """A file, a module, or a name in a module. The fields of the others are empty."""

    frames: Sequence[Sequence[str]]  # the path and the source line of each, the outermost first
    file: str = ""
    module: str = ""  # that is missing, or lacks `name`
    name: str = ""
    module_path: str = ""  # of the module that lacks it, where the message gives that
    is_module_missing: bool = False  # then `name` is what was to be imported from it
    is_published: bool = False  # the module's top level is the name of a well-known package
    ran_as_a_module: bool = False  # with `python -m`, so that the script's own folder was not on the path


class Sighting(NamedTuple):
    kind: str  # a table of explain/sightings.toml
    values: dict[str, str]  # for its templates
