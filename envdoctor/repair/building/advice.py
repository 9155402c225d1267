"""What a build from source needs: the toolkit that goes with torch, a compiler that it accepts, and the GPUs' list."""

from collections.abc import Sequence

from ...model.facts import Card, Facts, Torch
from ...model.needs import HostCompiler
from ...model.units import numbers
from ...tables import cuda, gpus
from ..shell import Installers, export, lines


def matching_toolkit(facts: Facts, torch: Torch) -> str:
    wanted = numbers(torch.cuda)
    fitting = [each for each in facts.toolkit.others if numbers(each.version)[:1] == wanted[:1] and each.headers]
    if fitting:
        return export(CUDA_HOME=max(fitting, key=lambda other: numbers(other.version) == wanted).home)
    if facts.python.conda and wanted != (11, 8):  # conda-forge has no nvcc 11.8
        package = "cuda-toolkit" if wanted >= (12,) else "cudatoolkit-dev"
        return lines(Installers(facts).conda(f"{package}={torch.cuda}"), export(CUDA_HOME=facts.python.prefix or ""))
    return lines(
        f"Install CUDA toolkit {torch.cuda} (on a cluster, load its module), and point CUDA_HOME at it:",
        export(CUDA_HOME=f"/usr/local/cuda-{torch.cuda}"),
    )


def host_compiler(need: HostCompiler) -> str:
    c, cxx = ("gcc", "g++") if need.family == "gcc" else ("clang", "clang++")
    return lines(
        f"Install {need.family} {need.version} or {need.otherwise}, and select it:",
        export(CC=f"{c}-{need.version}", CXX=f"{cxx}-{need.version}"),
    )


def arch_list(torch: Torch, cards: Sequence[Card]) -> str:
    """For the GPUs at hand, else for what torch supports. A GPU newer than torch's CUDA gets PTX."""
    release = numbers(torch.cuda)
    known = [sm for sm, first in cuda.FIRST_RELEASE.items() if first <= release] or [70]
    oldest_family = min(torch.sms, default=0) // 10
    wanted = set()
    for card in cards:
        if card.sm // 10 < oldest_family:
            continue
        if cuda.FIRST_RELEASE.get(card.sm, ()) <= release:
            wanted.add(card.sm)
        else:
            wanted.add(max(sm for sm in known if sm < card.sm))
    return ";".join(map(gpus.capability, sorted(wanted or torch.sms or [75]))) + "+PTX"


def before_building(facts: Facts, torch: Torch) -> str | None:
    """The first thing that would stop a build, and its cure."""
    toolkit, compiler = facts.toolkit.selected, facts.toolkit.nvcc_compiler
    if not facts.toolkit.compiler:
        return "First install a C++ compiler, such as g++."
    if not torch.cuda:
        return None
    if not toolkit or not toolkit.headers or numbers(toolkit.version)[:1] != numbers(torch.cuda)[:1]:
        return matching_toolkit(facts, torch)
    if compiler and compiler.family == "gcc" and toolkit.max_gcc and numbers(compiler.version)[:1] > (toolkit.max_gcc,):
        return host_compiler(HostCompiler("gcc", toolkit.max_gcc, "older"))
    return None
