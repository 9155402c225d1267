"""Why a file was not read. A ValueError, or any other exception, means that it is damaged."""


class Refused(Exception):
    """The file may be sound, but it is past a limit, or reading it takes what this environment lacks."""


class UnknownFormat(Exception):
    """Neither the file's name nor its first bytes are those of a format that is read."""


class WrongChecksum(Exception):
    """The file opens, but some of its values are not those that were saved."""
