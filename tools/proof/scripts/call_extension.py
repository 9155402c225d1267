"""call_extension.py FOLDER: a user's script, which calls the extension built there from careless.cu."""

import sys

import torch

if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import careless

    torch.cuda.set_device(0)
    careless.launch()
    print("last error:", careless.last_error())
