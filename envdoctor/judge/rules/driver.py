"""The NVIDIA driver: is it there, does it start, and is it new enough?"""

from collections.abc import Iterator

from ... import wording
from ...model.report import Finding
from ...model.units import dotted, numbers
from ...probes.plurals import count
from ...repair import commands as fixes
from ...repair.commands import command, lines
from ...tables import cuda
from ..evidence import Evidence
from ..registry import DEVICES, Kind, rule

STUB, NO_DEVICE, INVALID_DEVICE, NOT_READY, OUT_OF_STEP, NO_COMPAT, UNKNOWN = 34, 100, 101, 802, 803, 804, 999
NVML_MISMATCH = 18
STEPS = ("load libcuda", "start CUDA", "read NVML")

UNRESPONSIVE = Kind("driver-unresponsive", "error", "driver", "Loading libcuda, cuInit or NVML hung or crashed.")
STUB_LOADED = Kind(
    "driver-stub",
    "error",
    "driver",
    "A toolkit's stub libcuda is loaded in place of the driver's. A warning where there is no GPU.",
)
MISMATCH = Kind(
    "driver-mismatch", "error", "driver", "The kernel module and the driver's libraries differ (CUDA error 803)."
)
FABRIC = Kind("driver-not-ready", "error", "driver", "CUDA error 802: a daemon, most often Fabric Manager, is down.")
COMPAT = Kind(
    "driver-compat-unsupported",
    "error",
    "driver",
    "CUDA error 804: a forward-compatible libcuda on a GPU that does not allow it.",
)
INIT_FAILED = Kind("driver-init-failed", "error", "driver", "cuInit failed in another way, such as error 999.")
MISSING = Kind("driver-missing", "error", "driver", "There is NVIDIA hardware, and no working driver for it.")
NO_GPU_IN_CONTAINER = Kind(
    "container-without-gpu", "error", "system", "The host has a GPU that this container was not given."
)
TOO_OLD = Kind("driver-too-old", "error", "driver", "The driver cannot run this torch's major version of CUDA.")
WRONG_FOR_GPU = Kind("driver-wrong-for-gpu", "error", "driver", "The --target-driver does not support a --target GPU.")
NO_MACHINE_CODE = Kind(
    "driver-forced-jit",
    "error",
    "system",
    "CUDA_FORCE_PTX_JIT makes the driver ignore machine code, and torch has no PTX.",
)

CANNOT_START = (UNRESPONSIVE, STUB_LOADED, MISMATCH, FABRIC, COMPAT, INIT_FAILED, MISSING, NO_GPU_IN_CONTAINER)


@rule
def answers(e: Evidence) -> Iterator[Finding]:
    steps = [step for step in map(e.step, STEPS) if step.status in ("timeout", "crashed")]
    if steps:
        what = "hangs" if steps[0].status == "timeout" else "crashes"
        fix = fixes.for_the_administrator(e, "Look for NVRM lines in dmesg, then reboot the machine.")
        yield UNRESPONSIVE(f"The NVIDIA driver {what}.", [wording.step_failure(step)[0] for step in steps], fix)


@rule
def starts(e: Evidence) -> Iterator[Finding]:
    if e.about_elsewhere:
        return
    driver, system, unknown = e.facts.driver, e.facts.system, e.facts.unknown
    code, listed = driver.init_code, "CUDA_VISIBLE_DEVICES" in e.facts.environment
    seen = [
        unknown.get("gpus"),
        driver.libcuda and f"libcuda: {driver.libcuda}",
        system.kernel_module and f"kernel module: {system.kernel_module}",
        unknown.get("driver.version") if driver.nvml_code == NVML_MISMATCH else None,
    ]
    compat = "compat" in (driver.libcuda or "")
    if code == STUB:
        has_gpu = e.facts.gpus or system.nvidia_cards or e.gpus_expected
        fix = "Take the stubs folder off LD_LIBRARY_PATH. It is for linking only."
        yield STUB_LOADED(
            "A stub is loaded in place of the driver's libcuda.", seen, fix, severity="error" if has_gpu else "warning"
        )
    elif code == NO_COMPAT:
        fix = "Take the compat folder off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d, or upgrade the host's driver."
        yield COMPAT("This GPU does not allow the forward-compatible libcuda that is loaded.", seen, fix)
    elif code == OUT_OF_STEP or driver.nvml_code == NVML_MISMATCH:
        reboot = fixes.for_the_administrator(
            e, "Reboot: the driver was probably upgraded while its old module was loaded."
        )
        fix = "Take the stale compat folder off LD_LIBRARY_PATH." if compat and code == OUT_OF_STEP else reboot
        yield MISMATCH("The driver's kernel module and its libraries are different versions.", seen, fix)
    elif code == NOT_READY:
        fix = lines(
            "Start the Fabric Manager of this driver's version:",
            command("sudo", "systemctl", "restart", "nvidia-fabricmanager"),
        )
        yield FABRIC("The driver is waiting for a system service.", seen, fix)
    elif code == UNKNOWN:
        reload = [command("sudo", "rmmod", "nvidia_uvm"), command("sudo", "modprobe", "nvidia_uvm")]
        fix = (
            "Run `wsl --shutdown` in Windows."
            if system.wsl
            else lines("Reload nvidia_uvm on the host, or reboot:", *reload)
        )
        yield INIT_FAILED("CUDA cannot start. This often follows a suspend.", seen, fix)
    elif code not in (None, 0, NO_DEVICE) and not (code == INVALID_DEVICE and listed):
        yield INIT_FAILED("CUDA cannot start.", seen, fixes.for_the_administrator(e, "Look for NVRM lines in dmesg."))
    elif not e.facts.visible and not e.hidden_on_purpose and (code or e.step("load libcuda").status == "error"):
        yield from _absent(e, [*seen, unknown.get("driver.libcuda")], listed)


def _absent(e: Evidence, seen: list[str | None], listed: bool) -> Iterator[Finding]:
    system, known = e.facts.system, [gpu for gpu in e.facts.gpus if not gpu.lost]
    if e.facts.driver.libcuda and e.facts.gpus:
        if known and not listed:
            fix = "With MIG on, create an instance. Otherwise check the permissions of /dev/nvidia*."
            yield INIT_FAILED(f"NVML shows {count(len(known), 'GPU')}, but CUDA finds none.", seen, fix)
        return
    cards = len(known) or system.nvidia_cards
    if not cards:
        return
    if system.container and (known or system.kernel_module):
        fix = (
            "Start it with `docker run --gpus all` or `apptainer run --nv`, with `compute` among "
            "NVIDIA_DRIVER_CAPABILITIES."
        )
        yield NO_GPU_IN_CONTAINER(
            f"The host has {count(cards, 'NVIDIA GPU')}, but this container cannot use any.", seen, fix
        )
        return
    fix = "Install the NVIDIA driver, with its libcuda, and reboot. With Secure Boot on, its module must be signed."
    if system.wsl:
        fix = "Install the NVIDIA driver in Windows, and none inside WSL."
    yield MISSING(f"This machine has {count(cards, 'NVIDIA GPU')}, but no working driver.", seen, fix)


@rule
def new_enough(e: Evidence) -> Iterator[Finding]:
    """Only the major version counts, and the libcuda that loads is judged, so forward compatibility is healthy."""
    needed = numbers(e.torch.cuda)[:1]
    if not needed:
        return
    floor = cuda.OLDEST_DRIVER.get(needed[0])
    where = " in Windows" if e.facts.system.wsl else ""
    upgrade = (
        f"Upgrade the driver{where} to {floor or 'a newer one'}{' or later' if floor else ''}, or install a torch "
        "that it can run:"
    )
    built = f"torch {e.torch.version} is built for CUDA {e.torch.cuda}"
    driver, target = e.facts.driver, e.options.target_driver
    for gpu in e.facts.assigned:
        if () < numbers(driver.cuda) < needed and not e.proven("torch", gpu.device):
            seen: list[str | None] = [built, f"driver {driver.version or driver.libcuda} supports CUDA {driver.cuda}"]
            yield TOO_OLD(
                "The driver is too old for this torch.",
                seen,
                lines(upgrade, fixes.torch_for_gpus(e)),
                device=gpu.device,
            )
    if target and floor and numbers(target) + (999,) * (len(numbers(target)) == 1) < numbers(floor):
        bridged = "compat" in (driver.libcuda or "") and numbers(driver.cuda) >= needed
        seen = [
            f"{built}, which needs driver {floor}",
            f"{driver.libcuda} bridges that on data-centre GPUs only" if bridged else None,
        ]
        fix = lines(upgrade, fixes.torch_for_gpus(e))
        yield TOO_OLD(
            f"Driver {target} is too old for this torch.",
            seen,
            fix,
            device="target",
            severity="warning" if bridged else None,
        )


@rule
def supports_target(e: Evidence) -> Iterator[Finding]:
    target = e.options.target_driver
    for card in e.cards:
        if not target or card.device.startswith("cuda:"):
            continue
        first = cuda.FIRST_RELEASE.get(card.sm)
        # A driver may know a GPU a little before the toolkit does, so two minor versions are let pass.
        if first and () < card.driver_cuda < (first[0], first[1] - 2):
            seen = f"{card.name} came with CUDA {dotted(first)}; that driver supports {dotted(card.driver_cuda)}"
            yield WRONG_FOR_GPU(
                f"Driver {target} is older than {DEVICES}.",
                [seen],
                "Check the version with nvidia-smi on that machine.",
                device=card.device,
            )
        elif card.sm < cuda.LEGACY_BELOW_SM and numbers(target)[0] > cuda.LAST_LEGACY_BRANCH:
            seen = f"branch {cuda.LAST_LEGACY_BRANCH} is the last for {card.name}"
            yield WRONG_FOR_GPU(
                f"Driver {target} no longer supports {DEVICES}.",
                [seen],
                f"Stay on branch {cuda.LAST_LEGACY_BRANCH}.",
                device=card.device,
            )


@rule
def forced_jit(e: Evidence) -> Iterator[Finding]:
    if e.facts.environment.get("CUDA_FORCE_PTX_JIT") != "1":
        return
    has_ptx = any(arch.startswith("compute") for arch in e.torch.archs)
    for gpu in e.facts.assigned:
        if not e.proven("torch", gpu.device):
            summary = "CUDA_FORCE_PTX_JIT=1 makes the driver ignore all machine code."
            fix = command("unset", "CUDA_FORCE_PTX_JIT")
            yield NO_MACHINE_CODE(
                summary, [None if has_ptx else "torch has no PTX to fall back on"], fix, device=gpu.device
            )
