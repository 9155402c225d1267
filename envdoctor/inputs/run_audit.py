"""What the rest of envdoctor can say once a watched script has failed: the versions, the audit, and `explain`."""

import os

from ..model.errors import ResourceError, UsageError
from ..model.options import Options
from ..model.packages import place_of
from ..model.report import Report
from ..model.whereabouts import Lost, Sighting
from ..probes.watch.events import Found


def examine(python: str, log: str) -> tuple[Report | None, Report | None]:
    """A quick check, and what `explain` makes of the log with it, if there is a log."""
    if not log:
        return quick_check(python, None)[0], None
    from ..explain import diagnosis, logs, weighing

    found = diagnosis.diagnose(logs.scan_text(log))
    check, sighting = quick_check(python, found.lost)
    return check, weighing.weigh(found, check, sighting)


def quick_check(python: str, lost: Lost | None) -> tuple[Report | None, Sighting | None]:
    """It loads no library of the environment's, so it cannot die as the script did."""
    from ..checking.checkup import Checkup

    try:
        with Checkup(Options(depth="quick", python_given=True), python) as checkup:
            return checkup.run(), checkup.look_for(lost)
    except (UsageError, ResourceError, OSError):  # the script's own failure is still worth reporting
        return None, None


def with_reason(launch: Found, check: Report | None) -> Found:
    """A failed launch, with what the audit says of the extension."""
    if not launch.binary:
        return launch
    evidence = [*launch.evidence, f"the extension is {launch.binary}"]
    packages = check.facts.packages if check and check.facts else ()
    place = place_of(launch.binary)
    owners = [each.name for each in packages if any(binary.place == place for binary in each.binaries)]
    reasons = [each for each in check.findings if each.package in owners and each.severity != "info"] if check else []
    if not reasons:  # as for an extension that was built in place, or as it was imported
        return launch._replace(evidence=[*evidence, *_code_held(launch.binary, check)])
    for reason in reasons:
        evidence += [f"{reason.id}: {reason.summary}", *reason.evidence]
    return launch._replace(evidence=evidence, advice=reasons[0].fix)


def _code_held(path: str, check: Report | None) -> list[str]:
    from ..gather.binaries import audit, fatbin
    from ..gather.binaries.elf import DAMAGE

    try:
        targets = fatbin.read(audit.read(path))[0]
    except DAMAGE:
        return []
    gpus = check.facts.visible if check and check.facts else ()
    needs = sorted({f"{gpu.name} needs sm_{gpu.sm}" for gpu in gpus if gpu.sm})
    return ["; ".join([f"{os.path.basename(path)} holds {', '.join(targets) or 'no GPU code'}", *needs])]
