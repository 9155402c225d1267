"""envdoctor check"""

import os
from argparse import ArgumentParser, Namespace

from ..checking.checkup import Checkup, depth_of
from ..gather import job as jobs
from ..model.options import Options
from ..report.delivery import Delivery
from ..report.render import brief
from . import shared
from .progress import on_terminal
from .signals import stop_on_signals


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_python(parser)
    add = parser.add_argument_group("how far to go").add_argument
    add("--quick", action="store_true", help="never import torch: facts, the binary audit and our own kernels")
    add("--deep", action="store_true", help="add repeats, memory pressure, GPU-to-GPU copies and a trial build")
    add(
        "--duration",
        type=float,
        default=Options.duration,
        metavar="SECONDS",
        help="the most that the repeats of --deep take (default: 60)",
    )
    add("--distributed", action="store_true", help="under srun or torchrun, add an all-reduce across the ranks")
    add(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="for each step (default: 30 on a GPU, 180 for an import or a scan)",
    )
    add = parser.add_argument_group("what the job needs").add_argument
    add("--min-gpus", type=int, default=0, metavar="N", help="fail if this task sees fewer")
    add("--min-free-memory", metavar="SIZE", help="fail if a GPU has less free: 20GiB, 20G or 80%%")
    add(
        "--require",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="fail if it is missing, and only warn of other extensions; repeatable",
    )
    add(
        "--target",
        action="append",
        default=[],
        metavar="GPU",
        help="also judge for this GPU: h100, 'RTX 4090' or 9.0; repeatable",
    )
    add("--target-driver", metavar="VERSION", help="the driver there, such as 535.104.05")
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="ID[:PACKAGE]",
        help="leave a finding out of the verdict; repeatable",
    )
    add("--strict", action="store_true", help="exit 1 on a warning too")
    shared.add_report_options(parser)


def main(args: Namespace) -> int:
    options = Options(
        depth=depth_of(args.quick, args.deep),
        python_given=args.python is not None,
        min_gpus=args.min_gpus,
        min_free_memory=args.min_free_memory,
        require=tuple(args.require),
        targets=tuple(args.target),
        target_driver=args.target_driver,
        ignore=tuple(args.ignore),
        strict=args.strict,
        timeout=args.timeout,
        duration=args.duration,
        distributed=args.distributed,
    )
    job = jobs.read(os.environ)
    delivery = Delivery(shared.report_options(args), job)
    # Somebody at a terminal inside a one-task allocation wants the whole report.
    as_task = job if job and not args.format and (job.size > 1 or not os.isatty(1)) else None
    with Checkup(options, args.python) as checkup:
        stop_on_signals(checkup.cancel)
        with on_terminal(not as_task) as progress:
            report = checkup.run(progress, before_rendezvous=delivery.save_draft)
        try:
            delivery.deliver(
                report,
                brief.lines(delivery.safe(report, keep_node=True, to_paste=True), as_task) if as_task else None,
            )
        finally:
            checkup.wait_for_other_ranks()
    return report.exit_code
