"""A file given to --probe is treated as a library, which is named after it and has a manifest made for it."""

import json
import os
from collections.abc import Mapping

from ..model.packages import Package, Plugin


def package(path: str, ops: Mapping[str, bool] | None = None) -> Package:
    """`ops` says of each operation whether it needs a GPU."""
    lines = ["binaries = []"]
    if ops:
        lines += ["[probe]", "compiles_on_first_use = true", "[probe.ops]"]
        for op, gpu_only in ops.items():
            settings = 'gpu_only_since = "0"' if gpu_only else ""
            lines.append(f"{json.dumps(op, ensure_ascii=False)} = {{{settings}}}")
    name, path = os.path.basename(path), os.path.abspath(path)
    return Package(name, module=name, location=path, plugin=Plugin(path, "\n".join(lines), path))
