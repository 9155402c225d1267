"""Lines that sound alarming, and that healthy jobs print."""

import re

#: Its failure, at the end of a job script, does no harm, though conda words it as an exception.
DEACTIVATION = "'conda deactivate'"

_PATTERNS = (
    DEACTIVATION,
    # A library looks for optional parts as it starts.
    r"tensorflow/|external/local_xla|dso_loader|TF-TRT",
    r"NCCL INFO .{0,60}[Pp]lugin",
    r"^ALSA lib ",
    r"UserWarning: Plan failed with a cudnnException",
    # A build tries an optional library.
    r"-laio|-lcufile|libcufile",
    # collect_env
    r"Could not collect$",
    # Slurm cleans up.
    r"slurmstepd: error: .{0,100}(?:cgroup\.procs|root cgroup|unlocking cgroup)",
    r"srun: Job step aborted: Waiting",
    # pip goes on.
    r"pip's dependency resolver does not",
    r"^ipython \S+ requires jedi",
    r"Can't uninstall .{0,100}No files were found",
    # Advice about an error that has not happened.
    r"If you (?:get|are running) .{0,80}(?:errors|of memory)",
)
NOISE = re.compile("|".join(_PATTERNS))

#: Named like an exception, as those of torchmetrics are.
METRIC = re.compile(r"(?:Mean|Median|Squared|Relative|Calibration|Test|Train|Val)(?:[A-Z]\w{0,30})?Error\W{1,4}\d+\.\d")
