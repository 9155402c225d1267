"""Random evidence and options for the judge's property tests. The same seed gives the same case."""

import random
from dataclasses import replace

from envdoctor.judge import KINDS, Evidence
from envdoctor.model.job import Job
from envdoctor.model.machine import Gpu, Xid
from envdoctor.model.options import Options
from envdoctor.model.packages import Binary, LoadFault, Package, Torch
from envdoctor.model.report import Mismatch, Probe, Rank
from envdoctor.model.steps import Step

from .evidence import GIB, GPU, HEALTHY, TORCH

LIBRARIES = ("torch_cluster", "torch_scatter", "torch_sparse", "torch_geometric", "spconv", "mmcv")
FAILURES = ("error", "crashed", "timeout")
ERRORS = (
    "RuntimeError: it broke",
    "CUDA out of memory",
    "ModuleNotFoundError: No module named 'scipy'",
    "ImportError: numpy.core.multiarray failed to import",
    "OSError: libcudnn.so.9: undefined symbol",
)
FAULTS = (
    LoadFault("truncated", "a.so", "cut"),
    LoadFault("library", "libfoo.so", "absent"),
    LoadFault("symbol", "c10::f", "absent"),
    LoadFault("abi", "c10::g", "other"),
    LoadFault("version", "GLIBC_2.99", "old"),
    LoadFault("shadowed", "libcudnn.so.9", "other"),
    LoadFault("shadowed-symbol", "libcublas.so.12", "lacks"),
)
OTHER_STEPS = ("read the system", "find toolkits", "find NVRTC", "read NVML", "load libcuda", "start CUDA", "start Python", "describe torch", "build nvrtc", "build nvcc", "build host", "build extension", "audit extension", "meet the other ranks", "all-reduce with NCCL", "a step of the future")  # fmt: skip


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.trouble = self.random.choice([0.0, 0.01, 0.03, 0.1, 0.3])  # so that some cases are healthy

    def rarely(self, usual, *unusual):
        return self.random.choice(unusual) if self.random.random() < self.trouble else usual

    def sometimes(self, usual, *unusual):
        return self.random.choice(unusual) if self.random.random() < 0.25 else usual

    def gpu(self, number):
        return replace(
            GPU,
            device=f"cuda:{number}",
            index=number,
            bus=f"0000:{number}0:00",
            capability=self.rarely("9.0", "6.1", "12.0"),
            memory_free=self.rarely(79 * GIB, None, GIB, 30 * GIB),
            compute_mode=self.rarely("default", "exclusive", "prohibited"),
            ecc_errors=self.rarely(0, 2),
            remap_failed=self.rarely(False, True),
            recovery=self.rarely(None, "reboot"),
            lost=self.rarely(False, False, True),
        )

    def package(self, module):
        binary = Binary(
            "a.so",
            self.rarely(("sm_80", "sm_90"), ("sm_70",), ()),
            cuda=self.rarely(12, 11),
            faults=self.rarely((), *((fault,) for fault in FAULTS)),
        )
        name, version = module.replace("_", "-"), self.rarely("2.6.1", "2.8.0", "2.1.0")
        binaries = () if module in ("torch_geometric", "spconv") else (binary,)
        shadows = self.rarely(None, "/elsewhere")
        return Package(name, version, module, "/env", "pip", "https://a/b.whl", shadows=shadows, binaries=binaries)

    def facts(self):
        code = self.rarely(0, 34, 100, 802, 803, 999, None)
        visible = [self.gpu(number) for number in range(self.random.choice([0, 1, 1, 2, 4]) if code == 0 else 0)]
        others = self.rarely([], [Gpu(lost=True, index=7)], [Gpu(index=7, bus="0000:70:00")])
        torch = replace(TORCH, binaries=(Binary("_C.so", (), faults=self.rarely((), *((each,) for each in FAULTS))),))
        packages = [torch, *map(self.package, self.random.sample(LIBRARIES, self.random.randrange(4)))]
        packages += self.sometimes([], [Package("lab", "1", import_name="lab", files_missing=self.rarely(False, True))])
        packages += self.sometimes([], [Package("numpy", "2.1.0")])
        listed = self.rarely(None, "", "0", "0,1", "0,9", "0,0")
        job = self.sometimes(
            None,
            Job("slurm", "1", "n", scheduled=True, gpus=self.random.randrange(5)),
            Job("torchrun", "1", "n", 3, 4, self.random.randrange(4), 4),
        )
        cards, xids = len(visible) or self.rarely(0, 1), self.rarely((), (Xid("0000:00:00", 79, 1),))
        return replace(
            HEALTHY,
            system=replace(HEALTHY.system, nvidia_cards=cards, xids=xids, shm_free=self.rarely(GIB, 1)),
            driver=replace(
                HEALTHY.driver, init_code=code, cuda=self.rarely("12.4", "11.4"), nvml_code=self.rarely(0, 18)
            ),
            gpus=(*visible, *others),
            torch=self.rarely(HEALTHY.torch, Torch("2.5.1+cpu"), replace(HEALTHY.torch, version="2.2.2")),
            packages=tuple(packages),
            job=job,
            environment={} if listed is None else {"CUDA_VISIBLE_DEVICES": listed},
        )

    def probe(self, op, route, device):
        status = self.rarely("passed", "mismatch", "mismatch", "skipped", *FAILURES)
        mismatch = Mismatch("wrong values", route, "picked", 1, 7) if status == "mismatch" else None
        detail = self.random.choice(ERRORS) if status in FAILURES else ""
        code = self.sometimes(None, 2, 46, 209, 700) if status == "error" else None
        phase = self.sometimes("once", "repeated", "side-stream", "squeezed") if device != "cpu" else "once"
        return Probe(op, route, device, status, detail, mismatch, phase=phase, code=code)

    def step(self, name):
        status = self.rarely("passed", "skipped", *FAILURES)
        return Step(name, status, detail=self.random.choice(ERRORS) if status in FAILURES else "")

    def options(self):
        return Options(
            depth=self.random.choice(["quick", "default", "deep"]),
            min_gpus=self.sometimes(0, 1, 2, 8),
            min_free_memory=self.sometimes(None, "20G", "90%"),
            require=self.sometimes((), ("lab",), ("torch_geometric",), ("torch-sparse", "spconv"), ("torch",)),
            ignore=self.sometimes((), tuple(self.random.sample(sorted(KINDS), 25))),
        )

    def evidence(self):
        facts = self.facts()
        modules = [package.module for package in facts.packages if package.module]
        probes = [self.probe("fps", route, "cpu") for route in ("host", *modules)]
        for gpu in facts.assigned:
            probes += [self.probe("fps", route, gpu.device) for route in ("nvrtc", "nvcc", "extension", *modules)]
            probes += [self.probe(op, "driver", gpu.device) for op in ("memory_test", "peer_copy")]
        names = ["scan packages", *OTHER_STEPS, *(f"import {each.imported_as}" for each in facts.packages)]
        return Evidence(
            facts=facts,
            options=self.options(),
            probes=tuple(probes),
            steps=tuple(map(self.step, dict.fromkeys(names))),
            ranks=self.rarely((), (Rank(0, "ok"), Rank(1, "hung")), (Rank(0, "error", timed_out=True),)),
            interrupted=self.rarely(False, False, True),
        )


def cases(count):
    return [Generator(seed).evidence() for seed in range(count)]
