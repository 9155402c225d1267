"""launch_kernels.py CUBIN: runs every case of envdoctor's operations in this one process, for compute-sanitizer.

Everything else in the proof runs envdoctor by its command line.
"""

import sys

from envdoctor.model.routes import CORE_OPS
from envdoctor.probes.worker import calls

if __name__ == "__main__":
    calls.open_cubin(0, sys.argv[1])
    for op in CORE_OPS:
        if mismatch := calls.probe(op):
            sys.exit(f"{op} is wrong: {mismatch}")
    print("every answer is right")
