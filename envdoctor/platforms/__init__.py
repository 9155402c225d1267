"""What the doctor does differently on Windows and on POSIX. probes/platforms/ is the workers' twin of this.

Each module but `win32` has the same names on both.
"""

import sys

WINDOWS = sys.platform == "win32"
