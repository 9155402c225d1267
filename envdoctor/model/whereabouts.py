"""What an error says is missing, and where on this machine it turned out to be."""

from collections.abc import Sequence
from typing import NamedTuple


class Lost(NamedTuple):
    """An empty field is not what is missing, or is not known."""

    frames: Sequence[Sequence[str]]  # the path and the source line of each, the outermost first
    module: str = ""  # that is missing, or lacks `name`
    name: str = ""
    is_module_missing: bool = False  # then `name` is what was to be imported from it
    is_published: bool = False  # the module's top level is the name of a well-known package
    path: str = ""  # a file that is missing, or else the file of `module`
    ran_as_a_module: bool = False  # with `python -m`, so that the script's own folder was not on the path


class Sighting(NamedTuple):
    kind: str  # a table of explain/sightings.toml
    values: dict[str, str]  # for its templates
