"""Real CUDA extensions, built for this GPU and for another."""

from tests.support import lab

from .. import builds
from ..reports import FAILED
from ..step import OutOfTime, StepRun
from .common import DEEP_PHASES, devices, expect_no_alarm, expect_passed, expect_routes_passed, need_toolkit

LIBRARIES = ("torch_cluster", "torch_scatter")
#: A healthy torch_cluster reads the size of fps's output on the default stream, so this warning may come and go.
SIDE_STREAM_WARNING = ("extension-side-stream", "torch-cluster")
#: True of any torch_cluster, on a machine that has PyG 2.8 or later.
UNUSED_WARNING = ("pyg-ignores-torch-cluster", "torch-geometric")


def wrong_architecture(run: StepRun) -> None:
    """A small extension that checks no launch, built for another GPU, is caught by audit and by probe."""
    need_toolkit(run)
    checkout = lab.write_checkout(run.scratch / "checkout")
    variables = builds.variables(run.machine.wrong_capability)
    done = run.run(run.python, "setup.py", "build_ext", "--inplace", cwd=checkout, variables=variables)
    if not run.expect_success("the build", done):
        return
    expected = {("extension-missing-arch", "torch-cluster")}
    run.expect("audit: errors", run.check("audit", "--quick", packages=checkout).errors, expected)
    report = run.check("probes", packages=checkout)
    run.expect("probes: errors", report.errors, expected)
    probes = report.probes(route="torch_cluster", op="random_walk", device="cuda:0")
    kinds = [probe["mismatch"]["kind"] for probe in probes if probe["mismatch"]]
    run.expect("probes: how random_walk was wrong", kinds, ["never written"])


def real_libraries(run: StepRun) -> None:
    """The real torch-cluster and torch-scatter pass if built for this GPU, and are caught if built for another."""
    right, wrong = run.machine.capability, run.machine.wrong_capability
    sites = builds.build_all(run, LIBRARIES, [right, wrong])
    # --deep is slowest, so it comes last.
    if sites[right].modules:
        _expect_healthy(run, sites[right])
    if sites[wrong].modules:
        _expect_caught(run, sites[wrong])
    if sites[right].modules:
        _expect_healthy_when_stressed(run, sites[right])
    if any(site.unfinished for site in sites.values()):
        raise OutOfTime


def _expect_healthy(run: StepRun, site: builds.Site) -> None:
    report = run.check("right", packages=site.folder)
    expect_no_alarm(run, report, tolerated=[UNUSED_WARNING])
    expect_routes_passed(run, report, site.modules)


def _expect_caught(run: StepRun, site: builds.Site) -> None:
    expected = {("extension-missing-arch", module.replace("_", "-")) for module in site.modules}
    audit = run.check("wrong, audit", "--quick", packages=site.folder)
    report = run.check("wrong, probes", packages=site.folder)
    for each in (audit, report):
        run.expect(f"{each.label}: exit code and errors", (each.code, each.errors), (1, expected))
    expect_routes_passed(run, report, ["torch"])
    for module in site.modules:
        run.expect(f"{report.label}: {module} on the CPU", report.statuses(route=module, device="cpu"), {"passed"})
        for device in devices(run):
            probes = report.probes(route=module, device=device)
            if not any(probe["status"] in FAILED for probe in probes):
                run.failures.append(f"{report.label}: no probe of {module} failed on {device}")
            else:
                missed = [probe["op"] for probe in probes if probe["status"] == "passed"]
                run.expect(f"{report.label}: probes of {module} that passed on {device}", missed, [])


def _expect_healthy_when_stressed(run: StepRun, site: builds.Site) -> None:
    report = run.check("right, deep", "--deep", "--duration", run.settings.deep_seconds, packages=site.folder)
    expect_no_alarm(run, report, tolerated=[UNUSED_WARNING, SIDE_STREAM_WARNING])
    warned = SIDE_STREAM_WARNING in report.warnings
    for module in site.modules:
        for phase in DEEP_PHASES:
            if warned and (module, phase) == ("torch_cluster", "side-stream"):
                expect_passed(run, report, route=module, phase=phase, op="random_walk")
                run.notes.append("torch_cluster's fps failed on a side stream, and got a warning")
            else:
                expect_passed(run, report, route=module, phase=phase)
