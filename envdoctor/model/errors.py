"""Why a command could not do its work. The message names the cause, and no traceback is shown."""


class UsageError(ValueError):
    """An option or an input file that cannot be used. The message says why."""


class ResourceError(RuntimeError):
    """The machine denied envdoctor something that it needs, such as processes, open files or disk space."""
