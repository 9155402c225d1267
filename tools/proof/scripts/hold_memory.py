"""hold_memory.py MIB: takes all but that much of the first GPU's memory, and holds it until it is stopped."""

import sys
import time

import libcuda

#: It gives up after this long, in case whoever started it was killed.
MOST_SECONDS = 120

if __name__ == "__main__":
    libcuda.open_context()
    libcuda.take_memory(leave=int(sys.argv[1]) * libcuda.MIB)
    print(f"holding, with {libcuda.free_memory() // libcuda.MIB} MiB left", flush=True)
    time.sleep(MOST_SECONDS)
