"""Writes what a watched script found (probes/watch/alarm.py starts this). Standard output belongs to the script."""

import json
import os
import sys
import time
from dataclasses import replace

from ..gather import job
from ..judge import InputEvidence, judge
from ..judge.evidence import InvalidInput, Script
from ..model.errors import ResourceError, UsageError
from ..model.report import Report
from ..report import stamp
from ..report.delivery import WIDTH, Delivery, ReportOptions, in_colour, write
from ..report.render import text
from ..report.render.common import inert
from ..wording import quote


def unfinished() -> Report:
    """What --output holds while the script runs, and keeps if it is killed. An older report must not stand for it."""
    return stamp.stamped(judge(InputEvidence(script=Script("unknown"))), time.monotonic())


def main() -> None:
    try:
        _report()
    except (UsageError, ResourceError) as error:
        write(f"envdoctor: {inert(str(error))}\n", 2)


def _report() -> None:
    message = json.load(sys.stdin)
    delivery = Delivery(ReportOptions(*json.loads(sys.argv[1])), job.read(os.environ))
    ending, detail, trace = message["ending"]
    script = Script(ending, quote(detail, 600), tuple(map(quote, trace)), message["checked"], message["skipped"])
    invalid = [
        InvalidInput(found["id"], found["severity"], found["message"], tuple(found["evidence"]))
        for found in message["found"]
    ]
    report = judge(InputEvidence(invalid=tuple(invalid), script=script))
    report = stamp.stamped(report, time.monotonic() - message["seconds"])
    if script.ending == "stopped":
        only_the_error = replace(report, findings=report.findings[:1])  # warnings were printed when they happened
        delivery.deliver(report, None if delivery.form else delivery.render(only_the_error, "text", 2), descriptor=2)
    elif message["final"]:
        delivery.save(report)
    else:
        write("envdoctor: " + text.findings(delivery.safe(report, keep_node=False), WIDTH, in_colour(2)), 2)
