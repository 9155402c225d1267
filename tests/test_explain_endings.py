"""How a job ended: by its scheduler, by a signal, with only a warning, or not at all."""

import subprocess
import sys

import pytest

from envdoctor.explain.weighing import weigh
from envdoctor.report import display

from .explain_logs import diagnosed, trace

TRAINING = "Epoch 1, loss 0.52\n"
CANCELLED = "slurmstepd: error: *** JOB 12 ON gpu1 CANCELLED AT 2024-01-01T00:00:00 ***\n"
OUT_OF_TIME = CANCELLED.replace(" ***\n", " DUE TO TIME LIMIT ***\n")
KILLED = "slurm_script: line 9: 4121 Killed                  python train.py\n"
NO_SCATTER = "typing.py:86: UserWarning: An issue occurred while importing 'torch-scatter'. Disabling its usage.\n"


def seff(state):
    entries = ["Nodes", "Cores per node", "CPU Utilized", "CPU Efficiency", "Job Wall-clock time", "Memory Utilized"]
    rest = "".join(f"{name}: 1\n" for name in [*entries, "Memory Efficiency", "Billed project", "Partition", "Energy"])
    return f"\nJOB STATISTICS\n==============\nJob ID: 12\nCluster: a\nUser/Group: b/b\nState: {state}\n{rest}"


def lsf(ending):
    return (
        f"{'-' * 60}\nSender: LSF System <lsfadmin@n1>\nSubject: Job 12: <a> in cluster <b> Exited\n\n"
        f'# LSBATCH: User input\npython train.py || echo "ValueError: training failed"\n\n{ending}\n\n'
        "Resource usage summary:\n\n    CPU time : 1 sec.\n\nThe output (if any) is above this job summary.\n"
    )


@pytest.mark.parametrize(
    "summary", ["", seff("COMPLETED (exit code 0)"), seff("RUNNING"), lsf("Successfully completed.")]
)
@pytest.mark.parametrize(
    "log", [TRAINING, TRAINING + "FATAL: the widget gave up\n", TRAINING + NO_SCATTER, trace("KeyError: 'a'")]
)
def test_a_schedulers_summary_changes_nothing(log, summary):
    assert diagnosed(log + summary).error == diagnosed(log).error


@pytest.mark.parametrize("summary", [seff("FAILED (exit code 1)"), lsf("Exited with exit code 1.")])
def test_a_failed_job_with_no_error_in_this_file_is_sent_to_the_other(summary):
    assert "another file" in weigh(diagnosed(TRAINING + summary), None).error.fix
    assert diagnosed(trace("KeyError: 'a'") + summary).error.text == "KeyError: 'a'"
    assert diagnosed(TRAINING + "FATAL: the widget gave up\n" + summary).error.text == "FATAL: the widget gave up"
    assert diagnosed(NO_SCATTER + TRAINING + summary).signature == "job-failed-and-does-not-say-why"


def test_a_scripts_own_job_id_is_no_summary():
    assert diagnosed("Job ID: 12\nNode: n1\nReason: failed to start\n").error.line == 3


@pytest.mark.parametrize(
    ("log", "signature"),
    [
        (seff("TIMEOUT (exit code 0)"), "time-limit"),
        (seff("OUT_OF_MEMORY (exit code 0)"), "memory-limit"),
        (trace("KeyboardInterrupt") + "User defined signal 2\n" + lsf("TERM_RUNLIMIT: job killed.\nExited with exit code 140."), "time-limit"),
        (trace("KeyboardInterrupt") + lsf("TERM_OWNER: job killed by owner.\nExited with exit code 130."), "job-cancelled"),
        (trace("KeyboardInterrupt") + lsf("TERM_MEMLIMIT: job killed.\nExited with exit code 130."), "memory-limit"),
        (OUT_OF_TIME + trace("torch.distributed.elastic.multiprocessing.api.SignalException: Process 1 got signal: 15"), "time-limit"),
        (trace("torch.distributed.elastic.multiprocessing.api.SignalException: Process 1 got signal: 15") + OUT_OF_TIME, "time-limit"),
        (CANCELLED + "srun: error: n1: task 0: Killed\n", "job-cancelled"),
        (KILLED + OUT_OF_TIME, "killed"),
        (trace("KeyError: 'a'") + OUT_OF_TIME, "key-missing"),
        ("Terminated\n", "terminated"),
    ],
)  # fmt: skip
def test_the_schedulers_reason_counts_for_more_than_its_signal(log, signature):
    assert diagnosed(TRAINING + log).signature == signature


def test_each_scheduler_gets_its_own_option():
    for line, option in (
        ("TERM_RUNLIMIT: job killed.", "#BSUB"),
        ("PBS: job killed: walltime 9", "#PBS"),
        (OUT_OF_TIME, "#SBATCH"),
    ):
        assert option in weigh(diagnosed(line), None).error.fix


def test_ctrl_c_is_not_laid_to_the_error_that_was_being_handled():
    handling = "\nDuring handling of the above exception, another exception occurred:\n\n"
    tried = trace("TypeError: read() got an unexpected keyword argument 'buffering'")
    assert diagnosed(tried + handling + trace("KeyboardInterrupt")).signature == "interrupted"
    real = trace("RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB")
    assert diagnosed(real + handling + trace("KeyboardInterrupt")).signature == "gpu-memory"


def test_ctrl_c_is_no_bug_of_the_package_that_was_running():
    report = weigh(diagnosed(trace("KeyboardInterrupt", "timm/a.py")), None)
    assert "upgrade" not in report.error.fix and "ordinary" not in report.headline


@pytest.mark.parametrize(
    ("log", "level"),
    [
        (NO_SCATTER + TRAINING, "warning"),
        ("No CUDA runtime is found, using CUDA_HOME='/usr/local/cuda'\n", "warning"),
        ("ERROR: pip's dependency resolver does not currently take into account all the packages that are installed.\n"
         "a 1.0 requires b<2, but you have b 2.0 which is incompatible.\nSuccessfully installed b-2.0\n", "warning"),
        (NO_SCATTER + "  warnings.warn(\nFATAL: the widget gave up\n", "error"),
        (NO_SCATTER + "ERROR: Failed building wheel for widgets\n", "error"),
        (trace("KeyError: 'a'") + TRAINING * 20, "error"),
        (trace("KeyError: 'a'") + TRAINING * 400, "error"),
        (trace("KeyError: 'a'") + TRAINING + "Emergency checkpoint saved to last.pt\n", "error"),
        ("ERROR:root:training crashed\n" + trace("KeyError: 'a'") + "best loss: 0.200\n", "error"),
        (lsf("TERM_RUNLIMIT: job killed.") + TRAINING * 400 + "Checkpoint saved\n", "error"),
        ("a.py:1: UserWarning: Can't initialize NVML\nError: the widget gave up\n", "error"),
        ("*** RuntimeError: CUDA error: no kernel image is available for execution on the device\n", "error"),
        ("Epoch 1 loss: nan lr: 0.001\n" * 100, "error"),
        ("mkdir: cannot create directory 'a': File exists\nmake: *** [all] Error 1\n", "error"),
    ],
)  # fmt: skip
def test_a_warning_is_not_called_an_error(log, level):
    report = weigh(diagnosed(log), None)
    assert report.error.level == level
    for shown in (display.as_text(report), display.as_markdown(report)):
        assert ("First error" not in shown) == ("only a warning" in " ".join(shown.split())) == (level == "warning")


def test_an_unknown_failure_at_the_end_counts_for_more_than_a_warning_far_above():
    log = NO_SCATTER + "reading\n" * 30 + "FATAL: the widget gave up\n"
    assert diagnosed(log).error.text == "FATAL: the widget gave up"


@pytest.mark.parametrize(
    "line",
    [
        "Median Error: 2.0deg, 3.6cm",
        "Iteration: 3700\tLoss: -1.536",
        "MeanSquaredError: 0.53",
        "epoch 3 val/MeanAbsoluteError: 0.53",
        "| Critical XID Errors | 0 |",
        "verbose: False, log level: Level.ERROR",
        "    com.apple.quicktime.location.ISO6709: +59.9",
        "n1:1:1 [0] NCCL INFO NET/Plugin: Plugin load returned 2 : libnccl-net.so: cannot open shared object file",
        "slurmstepd: error: Unable to move pid 4121 to init root cgroup (null)",
        "CondaError: Run 'conda init' before 'conda deactivate'",
        "stop_on_loss: nan",
        "mkdir: cannot create directory 'data': File exists",
        "If you get `CUDA error: invalid device function` errors, the above might be the cause",
    ],
)
def test_a_harmless_last_line_is_no_error(line):
    assert diagnosed(TRAINING + line).error is None


@pytest.mark.parametrize(
    ("log", "line"),
    [
        (TRAINING + "Epoch 2, loss nan\nEpoch 3, loss nan\n", 2),
        (TRAINING + "Epoch 2, loss nan\n" + TRAINING + "Epoch 4, loss nan\n", 4),
        ("Epoch 2, loss nan\nPlotting the loss\n12:00:00 waiting\n", 1),
        ("Epoch 0, loss nan\n" + TRAINING, None),
        ("Epoch 0:   0%|    | 0/50 [00:00<?, ?it/s, loss=nan]\n", None),
        ("Epoch 0, loss 0.52, val_loss nan\n", None),
    ],
)
def test_a_loss_that_stays_nan_is_an_error(log, line):
    found = diagnosed(log)
    assert (found.error and found.error.line, found.causes) == (line, ("invalid-values",) if line else ())


@pytest.mark.parametrize(
    ("log", "text"),
    [
        (trace("_queue.Empty"), "_queue.Empty"),
        ("error          Traceback (most recent call last)\n<ipython-input-1-a> in <module>\n----> 1 read(x)\n\nerror: bad header\n", "error: bad header"),
    ],
)  # fmt: skip
def test_an_exception_may_have_any_name(log, text):
    found = diagnosed("ERROR: Directory '.' is not installable.\n" + TRAINING + log)
    assert found.error.text == text


@pytest.mark.parametrize(
    ("below", "later"),
    [
        (trace("ModuleNotFoundError: No module named 'yaml'"), "ModuleNotFoundError: No module named 'yaml'"),
        (trace("KeyError: 'a'"), ""),
        ("\nDuring handling of the above exception, another exception occurred:\n\n" + trace("ValueError: no a"), ""),
        (trace("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"), ""),
    ],
)
def test_another_traceback_further_down_is_quoted(below, later):
    report = weigh(diagnosed(trace("KeyError: 'a'") + below), None)
    assert report.error.later.partition(": ")[2] == later
    assert later in display.as_text(report) and later in display.as_markdown(report)


@pytest.mark.parametrize(
    ("log", "signature"),
    [
        ("Building wheel for fastops (setup.py) ... \nKilled\n", "killed-while-compiling"),
        ("Building wheel for fastops (setup.py) ... done\n" + TRAINING + "Killed\n", "killed"),
        ("Epoch 1, train loss 0.52\n" + trace("RuntimeError: CUDA error: device-side assert triggered"), "device-side-assert"),
        ('multiprocessing.pool.RemoteTraceback: \n"""\n' + trace("ZeroDivisionError: division by zero"), "division-by-zero"),
    ],
)  # fmt: skip
def test_what_went_well_earlier_does_not_colour_the_error(log, signature):
    assert diagnosed(log).signature == signature


def test_a_message_without_its_exception_is_quoted_from_a_line_that_a_bar_redrew():
    assert "save" in diagnosed("ERROR  Training failed: name 'save' is not defined   \r|\n").error.text


@pytest.mark.parametrize(
    ("above", "signature"),
    [
        ("CondaError: Run 'conda init' before 'conda activate'\n", "time-limit"),
        ('Traceback (most recent call last):\n  File "/env/site-packages/plots/a.py", line 3, in send\n    post()\nValueError: no answer\n', "time-limit"),
        ('Traceback (most recent call last):\n  File "a.py", line 3, in main\n    step()\nKeyError: 1\n', "key-missing"),
        ("Epoch 2, loss nan\n", "loss-is-nan"),
        ('Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    main()\nKeyError: 1\n', "key-missing"),
        ('Traceback (most recent call last):\n  File "process.py", line 3, in _bootstrap\n    run()\nKeyError: 1\n', "key-missing"),
    ],
)  # fmt: skip
def test_a_job_that_reached_its_time_limit_outlived_what_killed_no_process(above, signature):
    found = diagnosed(above + OUT_OF_TIME)
    assert found.signature == signature
    assert ("TIME LIMIT" in found.error.later) == (signature != "time-limit")


def run_of(script, error, opening="Loading the data\n"):
    return f'{opening}Traceback (most recent call last):\n  File "{script}", line 3, in <module>\n    main()\n{error}\n'


@pytest.mark.parametrize(
    ("second", "text"),
    [
        (run_of("train.py", "ValueError: second"), "ValueError: second"),
        (run_of("train.py", "FileNotFoundError: [Errno 2] No such file or directory: 'out/a.pth'"), "KeyError: 'first'"),
        (run_of("train.py", "KeyboardInterrupt"), "KeyError: 'first'"),
        (run_of("test.py", "ValueError: second"), "KeyError: 'first'"),
        (run_of("train.py", "ValueError: second", opening=""), "KeyError: 'first'"),
        (run_of("train.py", "RuntimeError: [gloo/transport/tcp/pair.cc:598] Connection closed by peer"), "KeyError: 'first'"),
    ],
)  # fmt: skip
def test_of_several_runs_of_one_script_the_last_counts(second, text):
    assert diagnosed(run_of("train.py", "KeyError: 'first'") + second).error.text == text


@pytest.mark.parametrize("prefix", ["", "0: "])
def test_the_source_line_of_a_warning_does_not_hide_the_error(prefix):
    words = "The `on_init_end` callback hook was deprecated in v1.6 and will be removed in v1.8."
    warning = f'{prefix}/env/a.py:247: LightningDeprecationWarning: {words}\n{prefix}  note("{words}")\n'
    assert diagnosed(warning + trace("TypeError: the widget is odd")).error.text == "TypeError: the widget is odd"


def test_an_error_of_pythons_library_gives_way_to_the_words_of_the_code_that_expected_it():
    frames = 'Traceback (most recent call last):\n  File "/env/site-packages/kit/a.py", line {}, in read\n    {}\n'
    log = frames.format(5, "decode(x)") + '  File "/env/lib/python3.12/base64.py", line 8, in b64decode\n    a2b(s)\n'
    log += (
        "binascii.Error: Incorrect padding\n\nDuring handling of the above exception, another exception occurred:\n\n"
    )
    log += frames.format(7, "raise ValueError(") + "ValueError: Expected a path or base64: a.json\n"
    assert diagnosed(log).error.text.startswith("ValueError")


OLD = "RuntimeError: CUDA out of memory. Tried to allocate {} GiB (GPU 0; 24.00 GiB total capacity; {} GiB already allocated; {} GiB free; {} GiB reserved in total by PyTorch)"
NEW = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {} GiB. GPU 0 has a total capacity of 24.00 GiB of which {} GiB is free. Including non-PyTorch memory, this process has {} GiB memory in use. Of the allocated memory {} GiB is allocated by PyTorch, and {} GiB is reserved by PyTorch but unallocated."


@pytest.mark.parametrize(
    ("log", "cause", "words"),
    [
        (OLD.format(3.4, 4.3, 1.0, 22.3), "out-of-memory", "holds 18.0 GiB of it unused"),
        (NEW.format(6.0, 5.8, 18.0, 8.0, 9.6), "out-of-memory", "holds 9.6 GiB of it unused"),
        (OLD.format(0.2, 14.0, 0.1, 14.4), "gpu-shared", "about 7 of its 24 GiB"),
        (NEW.format(0.2, 0.1, 14.0, 13.0, 0.1), "gpu-shared", "about 10 of its 24 GiB"),
        (NEW.format(0.2, 0.1, 23.8, 13.0, 0.1), "out-of-memory", "needs more GPU memory"),
        (OLD.format(20.0, 6.0, 9.0, 6.5), "out-of-memory", "One tensor of 20.0 GiB"),
        (OLD.format(0.2, 22.0, 0.1, 22.4), "out-of-memory", "needs more GPU memory"),
        (TRAINING * 200 + OLD.format(0.2, 22.0, 0.1, 22.4), "out-of-memory", "after many steps"),
        (
            "Downloading: 50%|###   | 5/10 [00:01<00:01]\n" * 200 + OLD.format(0.2, 22.0, 0.1, 22.4),
            "out-of-memory",
            "needs more GPU",
        ),
    ],
)
def test_the_sizes_tell_what_filled_the_gpu(log, cause, words):
    first = weigh(diagnosed(log), None).causes[0]
    assert first.id == cause and words in first.summary


def test_a_slip_at_the_debuggers_prompt_is_not_the_jobs_error():
    assert (
        diagnosed("(Pdb) *** NameError: name 'sample' is not defined\n" + trace("KeyError: 1")).signature
        == "key-missing"
    )


def test_much_output_shows_that_a_job_went_on_and_a_list_of_packages_does_not():
    failed = "job.sh: line 2: module: command not found\n"
    assert diagnosed(failed + "reading a scene\n" * 100).error.level == "survived"
    assert diagnosed(failed + "Package  Version\n" + "widgets  1.0\n" * 100).error.level == "error"


def test_a_refused_connection_is_told_by_the_error_that_names_the_server():
    wrapped = "requests.exceptions.ConnectionError: HTTPConnectionPool(host='localhost', port=8097): Max retries exceeded with url: /a (Connection refused)"
    handling = "\nDuring handling of the above exception, another exception occurred:\n\n"
    refused = trace("ConnectionRefusedError: [Errno 111] Connection refused", "urllib3/a.py")
    assert diagnosed(refused + handling + trace(wrapped, "requests/a.py")).signature == "local-server-is-not-running"


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash and signals")
@pytest.mark.parametrize(
    ("signal", "signature"),
    [
        ("TERM", "terminated"),
        ("USR2", "terminated"),
        ("XCPU", "terminated"),
        ("HUP", "terminal-closed"),
        ("KILL", "killed"),
    ],
)
def test_what_a_real_shell_says_of_a_signal(tmp_path, signal, signature):
    kill = f"import os, signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); os.kill(os.getpid(), signal.SIG{signal})"
    (tmp_path / "job.sh").write_text(f"ulimit -c 0\n{sys.executable} -S -c '{kill}'\necho finished\n")
    log = subprocess.run(
        ["bash", "job.sh"],
        cwd=tmp_path,
        env={},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=True,
    ).stdout
    assert diagnosed(log).signature == signature


@pytest.mark.parametrize("ending", ["Killed", "Error: could not write the checkpoint"])
def test_a_nan_does_not_hide_another_failure(ending):
    assert diagnosed(f"Epoch 2, loss nan\n{ending}\n").error.text == ending


@pytest.mark.parametrize(
    "ending", ["job.sh: line 9: 4121 Terminated   nvidia-smi -l", CANCELLED.replace("JOB 12", "STEP 12.0")]
)
def test_the_programs_own_complaint_counts_for_more_than_a_process_that_was_stopped(ending):
    assert diagnosed(f"Error: could not read the settings\n{ending}\n").error.line == 1
    assert diagnosed(lsf("Exited with exit code 1.") + "Error: could not read the settings\n").error.text.startswith(
        "Error"
    )
