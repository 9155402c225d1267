"""The steps, with their time limits. The most informative for their time come first, and the loops last."""

from ..step import Step
from . import checks, driver, inputs, libraries, loops, sanitizer

STEPS = {
    step.name: step
    for step in (
        Step("quick", 60, checks.quick),
        Step("check", 120, checks.default_depth),
        Step("driver-facts", 120, driver.facts),
        Step("deep", 240, checks.deep),
        Step("wrong-architecture", 180, libraries.wrong_architecture),
        Step("memcheck", 60, sanitizer.memcheck),
        Step("neighbour", 60, driver.neighbour),
        Step("nccl", 120, checks.nccl),
        Step("bad-input", 120, inputs.bad_input),
        Step("failed-launch", 150, inputs.failed_launch),
        Step("racecheck", 90, sanitizer.racecheck),
        Step("real-libraries", 1800, libraries.real_libraries, needs_sources=True),
        Step("pre-flights", 90, loops.pre_flights),
        Step("timings", 150, loops.timings),
    )
}
