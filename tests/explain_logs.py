"""Writes logs for the tests of `explain`, and reads them back through it."""

from pathlib import Path

from envdoctor.explain import logs
from envdoctor.explain.diagnosis import diagnose


def trace(message, *frames):
    """A traceback from the user's script, through these files of site-packages."""
    lines = [
        f'  File "/env/lib/python3.10/site-packages/{frame}", line 7, in forward\n    return step(x)\n'
        for frame in frames
    ]
    return f'Traceback (most recent call last):\n  File "/srv/torch_cluster_demo/train.py", line 9, in <module>\n    main()\n{"".join(lines)}{message}\n'


def scanned(log):
    if isinstance(log, str):
        return logs.scan_text(log)
    Path("job.log").write_bytes(log)
    return logs.scan("job.log")


def diagnosed(log):
    return diagnose(scanned(log))
