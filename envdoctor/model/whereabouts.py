"""What an error says is missing, and where on this machine it turned out to be."""

from collections.abc import Sequence
from typing import NamedTuple


class Misfit(NamedTuple):
    """A call that does not fit its function, or an attribute that an object lacks."""

    statement: str  # the project's own line that failed
    owner: str  # the class, where the message names it
    function: str = ""
    refused: str = ""  # a keyword that the function does not take
    left_out: str = ""  # the first parameter that the call did not fill
    most_positional: int | None = None  # that it takes, where the call gave more
    called_by: str = ""  # the package that made the call, as of an override or a hook
    attribute: str = ""


class Lost(NamedTuple):
    """A file, a module, a name in a module, or a misfit. The fields of the others are empty."""

    frames: Sequence[Sequence[str]]  # the path and the source line of each, the outermost first
    file: str = ""
    module: str = ""  # that is missing, or lacks `name`
    name: str = ""
    module_path: str = ""  # of the module that lacks it, where the message gives that
    is_module_missing: bool = False  # then `name` is what was to be imported from it
    is_published: bool = False  # the module's top level is the name of a well-known package
    ran_as_a_module: bool = False  # with `python -m`, so that the script's own folder was not on the path
    misfit: Misfit | None = None


class Sighting(NamedTuple):
    kind: str  # a table of explain/sightings.toml
    values: dict[str, str]  # for its templates
