"""Commands that give the user's own shell what a build needs: a toolkit, a compiler, and the list of GPUs."""

import os

from ...model.facts import Facts
from ...model.needs import HostCompiler
from ...model.packages import Torch
from ..shell import Installers, export, lines
from . import toolchain
from .toolchain import arch_list

__all__ = ["arch_list", "host_compiler", "matching_toolkit"]


def matching_toolkit(facts: Facts, torch: Torch) -> str:
    toolkit = next(toolchain.toolkits(facts, torch, sms=(), libraries=toolchain.ALL_LIBRARIES), None)
    if not toolkit:
        return toolchain.without_a_toolkit(facts, torch)
    if not toolkit.download:
        return export(**toolchain.selecting(facts, toolkit))
    variables = {"CUDA_HOME": toolkit.home}
    if toolkit.download.conda:  # which keeps the headers where torch does not look
        target = "sbsa" if facts.system.machine == "aarch64" else "x86_64"
        variables["CUDA_INC_PATH"] = os.path.join(toolkit.home, "targets", f"{target}-linux", "include")
    return lines(toolkit.download.text(Installers(facts)), export(**variables))


def host_compiler(need: HostCompiler) -> str:
    c, cxx = ("gcc", "g++") if need.family == "gcc" else ("clang", "clang++")
    return lines(
        f"Install {need.family} {need.version} or {need.otherwise}, and select it:",
        export(CC=f"{c}-{need.version}", CXX=f"{cxx}-{need.version}"),
    )
