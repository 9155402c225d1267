"""Writes what a watched script found (probes/watch/alarm.py starts this). Standard output belongs to the script."""

import dataclasses
import json
import os
import sys
import time

from ..gather import job
from ..judge.rules import data
from ..model.report import Report, Verdict
from ..probes.plurals import count
from ..report import stamp as reports
from ..report.delivery import WIDTH, Delivery, ReportOptions, in_colour, write
from ..report.render import text


def main() -> None:
    message, delivery = json.load(sys.stdin), Delivery(ReportOptions(*json.loads(sys.argv[1])), job.read(os.environ))
    findings = tuple(data.finding(f["id"], f["severity"], f["message"], f["evidence"]) for f in message["found"][::-1])
    stopped = any(finding.severity == "error" for finding in findings)
    verdict: Verdict = "fail" if stopped else "warn" if findings else "pass" if message["checked"] else "incomplete"
    tally = f"{count(message['checked'], 'input')} checked, {message['skipped']:,} skipped as traced or unreadable."
    headline = "The script was stopped at its first invalid input." if stopped else f"No invalid input. {tally}"
    report = Report(verdict=verdict, headline=headline, command="run", findings=findings)
    report = reports.stamped(report, time.monotonic() - message["seconds"])
    if stopped:
        # Warnings were printed when they happened.
        shown = (
            None if delivery.form else delivery.render(dataclasses.replace(report, findings=findings[:1]), "text", 2)
        )
        delivery.deliver(report, shown, descriptor=2)
    elif message["final"]:
        delivery.save(report)
    else:
        write("envdoctor: " + text.findings(delivery.safe(report, keep_node=False), WIDTH, in_colour(2)), 2)
