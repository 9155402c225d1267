"""Entry script of every child process: `python boot.py MODULE [ARG]...` calls `main` of that module of probes/."""

import importlib.util
import os
import sys

PRIVATE_NAME = "_envdoctor_probes"

if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    # Python put this folder on the path. The examined environment must see none of it.
    sys.path[:] = [entry for entry in sys.path if entry != here]
    spec = importlib.util.spec_from_file_location(PRIVATE_NAME, os.path.join(here, "__init__.py"))
    assert spec and spec.loader
    sys.modules[PRIVATE_NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[PRIVATE_NAME])
    importlib.import_module(PRIVATE_NAME + "." + sys.argv[1]).main(sys.argv[2:])
