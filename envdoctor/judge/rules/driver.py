"""The NVIDIA driver: is it there, does it start, and is it new enough?"""

from collections.abc import Iterator

from ... import wording
from ...model import steps
from ...model.needs import Advice, NodeRepair, SetVariable, TorchForGpus
from ...model.units import dotted, numbers
from ...probes.cuda import codes
from ...probes.plurals import count
from ...tables import cuda
from ..evidence import Evidence
from ..registry import DEVICES, Detection, Kind, rule

NVML_VERSION_MISMATCH = 18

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
NOT_READY = Kind("driver-not-ready", "error", "driver", "CUDA error 802: a daemon, most often Fabric Manager, is down.")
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
_CANNOT_START = (UNRESPONSIVE, STUB_LOADED, MISMATCH, NOT_READY, COMPAT, INIT_FAILED, MISSING, NO_GPU_IN_CONTAINER)


def why_no_gpu(e: Evidence) -> tuple[Kind, ...]:
    """The faults of the driver that could be hiding GPUs. Once CUDA has started, trouble with NVML hides none."""
    return () if e.facts.driver.init_code == 0 else _CANNOT_START


@rule
def answers(e: Evidence) -> Iterator[Detection]:
    calls = map(e.step, (steps.LOAD_LIBCUDA, steps.START_CUDA, steps.READ_NVML))
    dead = [step for step in calls if step.status in ("timeout", "crashed")]
    if dead:
        yield UNRESPONSIVE(
            "The NVIDIA driver hangs." if dead[0].status == "timeout" else "The NVIDIA driver crashes.",
            [wording.step_failure(step)[0] for step in dead],
            NodeRepair(f"Look for {wording.driver_log(e.facts.system)}, then reboot the machine."),
            cites=dead,
        )


def _state(e: Evidence) -> list[str | None]:
    driver, module = e.facts.driver, e.facts.system.kernel_module
    return [
        e.facts.why_unknown("gpus"),
        driver.libcuda and f"libcuda: {driver.libcuda}",
        module and f"kernel module: {module}",
        e.facts.why_unknown("driver.version") if driver.nvml_code == NVML_VERSION_MISMATCH else None,
    ]


@rule
def starts(e: Evidence) -> Iterator[Detection]:
    driver, system, seen = e.facts.driver, e.facts.system, _state(e)
    code, listed = driver.init_code, e.facts.variable("CUDA_VISIBLE_DEVICES") is not None
    look_at_log = NodeRepair(f"Look for {wording.driver_log(system)}.")
    if code == codes.STUB_LIBRARY:
        has_gpu = (e.facts.gpus or system.nvidia_cards) and not e.hidden_on_purpose
        yield STUB_LOADED(
            "The toolkit's stub libcuda, which cannot run anything, is loaded in place of the driver's.",
            seen,
            "Take the stubs folder off LD_LIBRARY_PATH. It is for linking only.",
            severity="error" if has_gpu or e.gpus_wanted else "warning",
        )
    elif code == codes.COMPAT_NOT_SUPPORTED:
        fix = "Take the compat folder off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d, or upgrade the host's driver."
        yield COMPAT("This GPU does not allow the forward-compatible libcuda that is loaded.", seen, fix)
    elif code == codes.SYSTEM_DRIVER_MISMATCH or driver.nvml_code == NVML_VERSION_MISMATCH:
        summary = "The driver's kernel module and its libraries are different versions."
        if code == codes.SYSTEM_DRIVER_MISMATCH and "compat" in (driver.libcuda or ""):
            yield MISMATCH(summary, seen, "Take the stale compat folder off LD_LIBRARY_PATH.")
        else:
            reboot = NodeRepair("Reboot: the driver was probably upgraded while its old module was loaded.")
            yield MISMATCH(summary, seen, reboot)
    elif code == codes.SYSTEM_NOT_READY:
        restart = ("sudo", "systemctl", "restart", "nvidia-fabricmanager")
        need = Advice("Start the Fabric Manager of this driver's version:", (restart,))
        yield NOT_READY("The driver is waiting for a system service.", seen, need)
    elif code == codes.UNKNOWN:
        reload = ("sudo", "rmmod", "nvidia_uvm"), ("sudo", "modprobe", "nvidia_uvm")
        need = Advice("Reload nvidia_uvm on the host, or reboot:", reload)
        if system.wsl:
            need = Advice("Run `wsl --shutdown` in Windows.")
        elif system.windows:
            need = Advice("Restart Windows. If it recurs, install the NVIDIA driver again.")
        yield INIT_FAILED("CUDA cannot start. This often follows a suspend.", seen, need)
    elif code not in (None, 0, codes.NO_DEVICE) and not (code == codes.INVALID_DEVICE and listed):
        yield INIT_FAILED("CUDA cannot start.", seen, look_at_log)
    elif (step := e.step(steps.START_CUDA)).status == "error":
        yield INIT_FAILED("CUDA starts, but cannot describe its GPUs.", seen, look_at_log, cites=[step])
    elif not e.facts.visible and not e.hidden_on_purpose and (code or _has_no_libcuda(e)):
        yield from _absent(e, listed)


def _has_no_libcuda(e: Evidence) -> bool:
    step = e.step(steps.LOAD_LIBCUDA)
    return step.status == "error" or (step.status == "skipped" and not e.interrupted)


def _absent(e: Evidence, listed: bool) -> Iterator[Detection]:
    system, seen = e.facts.system, [*_state(e), e.facts.why_unknown("driver.libcuda")]
    sound = [gpu for gpu in e.facts.gpus if not gpu.lost]
    if e.facts.driver.libcuda and e.facts.gpus:
        if sound and not listed:
            fix = "With MIG on, create an instance. Otherwise check the permissions of /dev/nvidia*."
            yield INIT_FAILED(f"NVML shows {count(len(sound), 'GPU')}, but CUDA finds none.", seen, fix)
        return
    cards = len(sound) or system.nvidia_cards
    if not cards:
        return
    if system.container and (sound or system.kernel_module):
        kind, summary = NO_GPU_IN_CONTAINER, "The host has {}, but this container cannot use any."
        fix = (
            "Start it with `docker run --gpus all` or `apptainer run --nv`, with `compute` among "
            "NVIDIA_DRIVER_CAPABILITIES."
        )
    else:
        kind, summary = MISSING, "This machine has {}, but no working driver."
        fix = "Install the NVIDIA driver, with its libcuda, and reboot. With Secure Boot on, its module must be signed."
        if system.wsl:
            fix = "Install the NVIDIA driver in Windows, and none inside WSL."
        elif system.windows:
            fix = "Install the driver from https://www.nvidia.com/drivers, and restart Windows."
    needs: list[str | SetVariable] = [fix]
    if e.options.targets and not e.gpus_wanted:
        needs += [
            "If this machine only builds the environment, hide its GPUs:",
            SetVariable("CUDA_VISIBLE_DEVICES", "-1" if system.windows else ""),  # PowerShell deletes an empty one
        ]
    loading = e.step(steps.LOAD_LIBCUDA)
    yield kind(summary.format(count(cards, "NVIDIA GPU")), seen, *needs, cites=[loading] if loading.failed else [])


@rule
def new_enough(e: Evidence) -> Iterator[Detection]:
    """Only the major version counts, and the libcuda that loads is judged, so forward compatibility is healthy."""
    needed = numbers(e.torch.cuda)[:1]
    if not needed:
        return
    driver, target, floor = e.facts.driver, e.options.target_driver, cuda.OLDEST_DRIVER.get(needed[0])
    where = " in Windows" if e.facts.system.wsl else ""
    oldest = cuda.OLDEST_DRIVER_ON_WINDOWS.get(needed[0]) if e.facts.system.windows and not target else floor
    wanted = f"{oldest} or later" if oldest else "a newer one"
    needs = Advice(f"Upgrade the driver{where} to {wanted}, or install a torch that it can run:"), TorchForGpus()
    built = f"torch {e.torch.version} is built for CUDA {e.torch.cuda}"
    for gpu in e.facts.assigned:
        if () < numbers(driver.cuda) < needed and not e.torch_proven(gpu.device):
            seen = [built, f"driver {driver.version or driver.libcuda} supports CUDA {driver.cuda}"]
            yield TOO_OLD("The driver is too old for this torch.", seen, *needs, device=gpu.device)
    # A bare branch, such as 525, stands for its newest release.
    if target and floor and numbers(target) < numbers(floor)[: len(numbers(target))]:
        seen = [f"{built}, which needs driver {floor}"]
        bridged = "compat" in (driver.libcuda or "") and numbers(driver.cuda) >= needed
        if bridged:
            seen.append(f"{driver.libcuda} bridges that on data-centre GPUs only")
        summary = f"Driver {target} is too old for this torch."
        yield TOO_OLD(summary, seen, *needs, device="target", severity="warning" if bridged else "error")


@rule
def supports_target(e: Evidence) -> Iterator[Detection]:
    target = e.options.target_driver
    if not target:
        return
    for card in e.target_cards:
        first, last = cuda.FIRST_RELEASE.get(card.sm), cuda.last_branch(card.sm)
        # A driver may know a GPU a little before the toolkit does, so two minor versions are let pass.
        if first and () < card.driver_cuda < (first[0], first[1] - 2):
            yield WRONG_FOR_GPU(
                f"Driver {target} is older than {DEVICES}.",
                [f"{card.name} came with CUDA {dotted(first)}; that driver supports {dotted(card.driver_cuda)}"],
                "Check the version with nvidia-smi on that machine.",
                device=card.device,
            )
        elif last and numbers(target)[0] > last:
            yield WRONG_FOR_GPU(
                f"Driver {target} no longer supports {DEVICES}.",
                [f"branch {last} is the last for {card.name}"],
                f"Use a driver of version {last}.x, or a newer GPU.",
                device=card.device,
            )


@rule
def forced_jit(e: Evidence) -> Iterator[Detection]:
    if e.facts.variable("CUDA_FORCE_PTX_JIT") != "1":
        return
    has_ptx = any(arch.startswith("compute") for arch in e.torch.archs)
    for gpu in e.facts.assigned:
        if not e.torch_proven(gpu.device):
            yield NO_MACHINE_CODE(
                "CUDA_FORCE_PTX_JIT=1 makes the driver ignore all machine code.",
                [] if has_ptx else ["torch has no PTX to fall back on"],
                SetVariable("CUDA_FORCE_PTX_JIT", None),
                device=gpu.device,
            )
