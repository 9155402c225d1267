"""What the doctor does differently on Windows and on POSIX. probes/platforms/ is the workers' twin of this.

`processes`, `files`, `terminal` and `layout` each have the same names on both. `shell` writes the commands of a fix.
"""

import sys

WINDOWS = sys.platform == "win32"
