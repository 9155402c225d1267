"""What a worker does differently on Windows and on POSIX. envdoctor/platforms/ is the doctor's twin of this."""

import sys

WINDOWS = sys.platform == "win32"

if sys.platform == "win32":
    from . import windows as system
else:
    from . import posix as system

__all__ = ["WINDOWS", "system"]
