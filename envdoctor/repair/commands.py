"""Commands to paste, right for the examined interpreter, its installer, its torch and its GPUs. None is ever run."""

import shlex

from ..judge.evidence import Evidence
from ..model.facts import Package
from ..model.units import dotted, numbers
from ..probes.catalog import LIBRARIES
from ..probes.cuda.architectures import machine_code_runs
from ..tables import cuda, gpus, wheels

PYTORCH_INDEX = "https://download.pytorch.org/whl/"


def lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def command(*words: str, **variables: str) -> str:
    """One line of a fix. Every word is quoted, since names and paths come from the patient."""
    return "  " + " ".join([*(f"{name}={shlex.quote(value)}" for name, value in variables.items()), shlex.join(words)])


def pip(e: Evidence, verb: str, *words: str, **variables: str) -> str:
    python = e.facts.python
    if python.installer == "uv":
        return command("uv", "pip", verb, "--python", python.executable, *(w for w in words if w != "-y"), **variables)
    get_pip = command(python.executable, "-m", "ensurepip") if python.installer == "none" else None
    return lines(get_pip, command(python.executable, "-m", "pip", verb, *words, **variables))


def conda(e: Evidence, *words: str) -> str:
    python = e.facts.python
    return command(python.conda or "conda", "install", "-p", python.prefix or "", "-c", "conda-forge", *words)


def from_conda(e: Evidence, name: str) -> bool:
    package = e.facts.package(name)
    return bool(e.facts.python.conda and package and package.installer == "conda")


def pin(e: Evidence, name: str, specifier: str) -> str:
    return conda(e, name + specifier) if from_conda(e, name) else pip(e, "install", name + specifier)


def torch_for_gpus(e: Evidence) -> str:
    """Choose by GPU first and then by driver, keeping this version of torch where a wheel of it fits."""
    current, python = numbers(e.torch.version), numbers(e.facts.python.version)[1:2]
    drivers = [card.driver_cuda for card in e.cards] + [cuda.cuda_of_driver(e.options.target_driver or "9999")]
    oldest_driver = min(filter(None, drivers), default=(99,))
    fitting = [
        (version, build)
        for version, release in wheels.TORCH.items()
        for build in release.cuda
        if (not python or release.python[0] <= python[0] <= release.python[1])
        and build[0] <= oldest_driver[0]
        and all(any(machine_code_runs(sm, card.sm) for sm in wheels.torch_targets(version, build)) for card in e.cards)
    ]
    if not fitting or e.facts.system.machine not in ("x86_64", None):
        return "No published torch wheel is known to fit this GPU, driver and Python. See pytorch.org/get-started."
    version, build = max(
        fitting, key=lambda fit: (fit[0] == current[:2], fit[0], fit[1] <= oldest_driver, fit[1][0], -fit[1][1])
    )
    wanted = dotted(current) if version == current[:2] else f"{dotted(version)}.*"
    others = [package.name for package in e.facts.packages if package.binaries and package.module != "torch"]
    after = "Then run envdoctor again: the compiled packages have to match the new torch." if others else None
    if from_conda(e, "torch"):
        return lines(conda(e, f"pytorch={dotted(version)}.*=cuda*", f"cuda-version<{build[0] + 1}"), after)
    return lines(
        pip(e, "install", "--force-reinstall", f"torch=={wanted}", "--index-url", PYTORCH_INDEX + wheels.tag(build)),
        after,
    )


def reinstall_torch(e: Evidence) -> str:
    version = dotted(numbers(e.torch.version))
    if from_conda(e, "torch"):
        return conda(
            e, "--force-reinstall", f"pytorch={version}", *(["libtorch"] if numbers(version) >= (2, 2) else [])
        )
    index = (
        ["--index-url", PYTORCH_INDEX + wheels.tag(numbers(e.torch.cuda))]
        if "+" in (e.torch.version or "") and not e.torch.hip
        else []
    )
    return pip(e, "install", "--force-reinstall", "--no-cache-dir", f"torch=={version}" if version else "torch", *index)


def matching_toolkit(e: Evidence) -> str:
    """How to get the nvcc that goes with this torch."""
    wanted, toolkit = numbers(e.torch.cuda), e.facts.toolkit
    fitting = [other for other in toolkit.others if numbers(other.version)[:1] == wanted[:1] and other.headers]
    if fitting:
        return command("export", f"CUDA_HOME={max(fitting, key=lambda other: numbers(other.version) == wanted).home}")
    if e.facts.python.conda and wanted != (11, 8):  # conda-forge has no nvcc 11.8
        package = f"{'cuda-toolkit' if wanted >= (12,) else 'cudatoolkit-dev'}={e.torch.cuda}"
        return lines(conda(e, package), command("export", f"CUDA_HOME={e.facts.python.prefix}"))
    return lines(
        f"Install CUDA toolkit {e.torch.cuda} (on a cluster, load its module), and point CUDA_HOME at it:",
        command("export", f"CUDA_HOME=/usr/local/cuda-{e.torch.cuda}"),
    )


def older_compiler(family: str, newest: int) -> str:
    c, cxx = ("gcc", "g++") if family == "gcc" else ("clang", "clang++")
    return lines(
        f"Install {family} {newest} or older, and select it:",
        command("export", f"CC={c}-{newest}", f"CXX={cxx}-{newest}"),
    )


def arch_list(e: Evidence) -> str:
    """For the GPUs at hand, else for what torch supports. A GPU newer than torch's CUDA gets PTX."""
    known = [sm for sm, first in cuda.FIRST_RELEASE.items() if first <= numbers(e.torch.cuda)] or [70]
    wanted = {
        card.sm
        if cuda.FIRST_RELEASE.get(card.sm, ()) <= numbers(e.torch.cuda)
        else max(sm for sm in known if sm < card.sm)
        for card in e.cards
        if card.sm >= min(e.torch_sms, default=0) // 10 * 10
    }
    return ";".join(map(gpus.capability, sorted(wanted or e.torch_sms or [75]))) + "+PTX"


def _before_building(e: Evidence) -> str | None:
    toolkit, compiler = e.facts.toolkit.selected, e.facts.toolkit.nvcc_compiler
    if not e.facts.toolkit.compiler:
        return "First install a C++ compiler, such as g++."
    if not e.torch.cuda:
        return None
    if not toolkit or not toolkit.headers or numbers(toolkit.version)[:1] != numbers(e.torch.cuda)[:1]:
        return matching_toolkit(e)
    if compiler and compiler.family == "gcc" and toolkit.max_gcc and numbers(compiler.version)[:1] > (toolkit.max_gcc,):
        return older_compiler("gcc", toolkit.max_gcc)
    return None


def build_from_source(e: Evidence, package: Package) -> str:
    variables = {"TORCH_CUDA_ARCH_LIST": arch_list(e), "FORCE_CUDA": "1"} if e.torch.cuda else {}
    flags = ["--force-reinstall", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    # Without it, an older pip hands an editable install back to setuptools, which then builds with no torch.
    flags += ["--use-pep517"] * bool(package.checkout and e.facts.python.installer != "uv")
    row, folder = LIBRARIES.get(package.module or ""), package.checkout or package.source
    quirk = None
    if package.module == "pointnet2_ops":
        quirk = "Its setup.py overwrites TORCH_CUDA_ARCH_LIST: clone it, delete that line, and build in the clone."
        folder = folder if folder and folder.startswith("/") else "."
    elif folder and not folder.startswith(("/", "git+")):  # a wheel or an archive, by its URL
        folder = None
    elif not folder and not row and package.installer not in ("pip", "uv"):
        # It came from no index, so a project of that name there may be a stranger's.
        quirk, folder = "In its source folder:", "."
    if folder and not folder.startswith("git+"):
        # Each line names the folder, so that none can act on the wrong one if another fails.
        cleaning = command(e.facts.python.executable, "setup.py", "clean", "--all", **variables).strip()
        clean = [f"  (cd {shlex.quote(folder)} && {cleaning})"]
        what = ["-e", folder] if package.checkout else [folder]
    else:
        clean, source = [], folder or (row.source if row else package.name)
        source = package.name if source == "mmcv" else source  # version 1 is mmcv-full
        if package.module == "torchvision":
            source = f"git+https://github.com/pytorch/vision.git@v{dotted(numbers(package.version))}"
        elif package.module == "torchsparse" and not folder and (1,) < numbers(package.version) < (2, 1):
            source += f"@v{dotted(numbers(package.version))}"  # 2.1 changed the order of coordinates
        version = f"=={package.version.partition('+')[0]}" if package.version else ""
        what = [source] if source.startswith("git+") else ["--no-binary", source, source + version]
    needs = pip(e, "install", "setuptools", "wheel", "ninja")
    return lines(
        _before_building(e), quirk, needs, *clean, pip(e, "install", *flags, *what, **variables).rpartition("\n")[2]
    )


def reinstall(e: Evidence, package: Package, needs_gpu_code: bool = False) -> str:
    """A binary that is known to match this torch if there is one, else a clean build."""
    if package.module == "torch":
        return reinstall_torch(e)
    row, torch, build = LIBRARIES.get(package.module or ""), numbers(e.torch.version), numbers(e.torch.cuda)
    if not row or package.checkout or (package.source or "").startswith(("/", "git+")):
        return build_from_source(e, package)
    flags = ["--force-reinstall", "--no-deps"]
    if row.name == "spconv":
        return spconv_for_torch(e, package)
    if any(other.module == "torch" and other.installer == "conda" for other in e.facts.packages) and row.binaries:
        # Wheels are built for pip's torch, whose C++ ABI and CUDA libraries may differ from conda's.
        if e.facts.python.conda and row.conda and not needs_gpu_code and (row.name != "mmcv" or package.name == "mmcv"):
            return conda(e, "--force-reinstall", row.conda, f"pytorch={dotted(torch[:2])}")
        return build_from_source(e, package)
    if not row.binaries:
        return pip(e, "install", *flags, package.name)
    published = torch[:2] in wheels.TORCH and (not build or build in wheels.TORCH[torch[:2]].cuda) and not e.torch.hip
    published = published and e.facts.system.machine in ("x86_64", None)
    is_that_wheel = needs_gpu_code and (package.version or "").endswith(wheels.tag(build))
    if published and not is_that_wheel and torch[:2] <= numbers(row.pyg_wheels):
        page = f"https://data.pyg.org/whl/torch-{dotted(torch[:2])}.0+{wheels.tag(build)}.html"
        return pip(e, "install", *flags, "--no-index", package.name, "-f", page)
    if published and not is_that_wheel and row.name == "torchvision":
        wanted = f"torchvision=={wheels.torchvision_for(torch)}"
        return pip(e, "install", *flags, wanted, "--index-url", PYTORCH_INDEX + wheels.tag(build))
    return build_from_source(e, package)


def spconv_for_torch(e: Evidence, package: Package) -> str:
    """Every variant of spconv and cumm has to go first, since they share files."""
    present = [other.name for other in e.facts.packages if other.name.startswith(("spconv", "cumm"))]
    present += [duplicate.split()[0] for duplicate in package.duplicates]
    limit = min(filter(None, [numbers(e.torch.cuda), *(card.driver_cuda for card in e.cards)]), default=())
    build = max((build for build in wheels.SPCONV if build <= limit), default=None) if e.torch.cuda else None
    wanted = f"spconv-{wheels.tag(build)}" if build else "spconv"
    return lines(pip(e, "uninstall", "-y", *dict.fromkeys(present)), pip(e, "install", wanted))


def for_the_administrator(e: Evidence, advice: str) -> str:
    job = e.facts.job
    return f"{advice} Until then, keep jobs off this node with sbatch --exclude." if job and job.scheduled else advice
