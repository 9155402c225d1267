"""`envdoctor check` at each depth, on a machine that is taken to be healthy."""

from ..step import ENVDOCTOR, StepRun
from .common import DEEP_PHASES, expect_no_alarm, expect_passed, expect_routes_passed


def quick(run: StepRun) -> None:
    """`check --quick` passes on every GPU, and matches NVML's GPUs to CUDA's."""
    report = run.check("quick", "--quick")
    expect_no_alarm(run, report)
    expect_routes_passed(run, report, ["nvrtc"])
    for gpu in report.gpus:
        unknown = [key for key in ("bus", "memory_free", "processes") if gpu[key] is None]
        run.expect(f"what NVML did not tell of {gpu['device']}", unknown, [])


def default_depth(run: StepRun) -> None:
    """`check` passes, with no route skipped."""
    report = run.check("check")
    run.results.main_report(report.json)
    expect_no_alarm(run, report)
    expect_routes_passed(run, report, ["nvrtc", "nvcc", "torch"])


def deep(run: StepRun) -> None:
    """`check --deep` passes: repeats, a side stream, the squeeze, the memory test and a trial extension."""
    report = run.check("deep", "--deep", "--duration", run.settings.deep_seconds)
    expect_no_alarm(run, report)
    for route in ("nvrtc", "nvcc", "torch", "extension"):
        for phase in DEEP_PHASES:
            expect_passed(run, report, route=route, phase=phase)
    for op in ("triton", "compile", "memory_test"):
        expect_passed(run, report, op=op)
    if run.machine.gpus > 1:
        expect_passed(run, report, op="peer_copy")
    else:
        run.notes.append("copies between GPUs were not tested: there is one GPU")


def nccl(run: StepRun) -> None:
    """`check --distributed` under torchrun gets an all-reduce right with NCCL."""
    torchrun = [run.python, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    tasks = ["--nproc-per-node", run.machine.gpus, "--no-python"]
    # Saved as Markdown, since JSON that is written under a launcher keeps the node's name.
    check = [*ENVDOCTOR, "check", *run.python_option, "--quick", "--distributed", "-o", run.scratch / "rank-{rank}.md"]
    done = run.run(*torchrun, *tasks, *check)
    run.expect_success("torchrun", done)
    run.expect("the summary names NCCL", "all-reduce with NCCL right" in done.stdout, True)
    for rank in range(run.machine.gpus):
        report = run.envdoctor(f"rank {rank}", "show", run.scratch / f"rank-{rank}.md")
        states = [each["state"] for each in report.json["ranks"]]
        run.expect(f"{report.label}: the ranks", states, ["ok"] * run.machine.gpus)
    if run.machine.gpus == 1:
        run.notes.append("one rank only: nothing crossed between GPUs")
