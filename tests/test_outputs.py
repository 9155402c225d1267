"""--output: streams are appended to, inputs are never lost, and a replaced file stays as private as it was."""

import contextlib
import errno
import json
import os
import stat
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from envdoctor.model import codec
from envdoctor.model.errors import ResourceError, UsageError
from envdoctor.model.job import Job
from envdoctor.model.report import Report
from envdoctor.report import outputs, store
from envdoctor.report.delivery import Delivery, ReportOptions, write
from envdoctor.report.replacing import replace_file

from .support import command
from .support.reports import SAVED

REPORT = Report(verdict="pass", headline="Fine.")
PRINTED = "PASS  Fine. (0.0 s)\n"
TASK = Job("slurm", "7", "gpu1", 3, 4, 0, 2)


def to(*targets, form=None, job=None, inputs=()):
    return Delivery(ReportOptions(form, [str(target) for target in targets]), job, inputs)


@contextlib.contextmanager
def redirected(descriptor, path, mode):
    original = os.dup(descriptor)
    with open(path, mode) as file:
        os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)


@pytest.mark.parametrize("mode", ["ab", "r+b"])
@pytest.mark.parametrize("job", [None, TASK])
@pytest.mark.parametrize("target", ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2", "link", "fds/2", "job.log", "hard"])
def test_our_own_stream_is_appended_to(target, job, mode):
    Path("job.log").write_text("before\n")
    os.symlink("/dev/stderr", "link")
    os.symlink("/dev/fd", "fds")
    os.link("job.log", "hard")
    with redirected(2, "job.log", mode):
        delivery = to(target, job=job)
        delivery.save_draft(REPORT)
        delivery.save(REPORT)
        os.write(2, b"after\n")
    assert Path("job.log").read_text() == f"before\n{PRINTED}after\n"
    assert sorted(os.listdir()) == ["fds", "hard", "job.log", "link"]


def test_any_open_descriptor_is_appended_to_and_a_closed_one_is_refused():
    Path("job.log").write_text("before\n")
    with open("job.log", "ab") as log:
        target = f"/dev/fd/{log.fileno()}"
        to(target).save(REPORT)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as other:
            to(f"/proc/{other.pid}/fd/1").save(REPORT)
    assert Path("job.log").read_text() == f"before\n{PRINTED}{PRINTED}"
    with pytest.raises(UsageError, match="not open"):
        to(target)


def test_a_named_pipe_gets_one_report_and_a_file_gets_the_draft():
    os.mkfifo("pipe.json")
    reader = os.open("pipe.json", os.O_RDONLY | os.O_NONBLOCK)
    delivery = to("pipe.json", "r.json", job=TASK)
    delivery.save_draft(Report(verdict="incomplete"))
    assert store.load("r-3.json").verdict == "incomplete"
    delivery.save(REPORT)
    with open(reader) as pipe:
        assert json.load(pipe)["verdict"] == store.load("r-3.json").verdict == "pass"


def test_the_stream_that_is_printed_to_gets_the_report_once():
    with redirected(1, "out", "wb"):
        to("/dev/stdout", form="json").deliver(REPORT)
    assert json.loads(Path("out").read_text())["headline"] == "Fine."


def test_the_command_keeps_the_jobs_log():
    Path("job.log").write_text("before\n")
    with open("job.log", "a") as log:
        done = command.run("show", SAVED, "-o", "/dev/stderr", capture_output=False, stdout=subprocess.PIPE, stderr=log)
    assert (done.returncode, Path("job.log").read_text()) == (0, "before\n" + done.stdout)


@pytest.mark.parametrize("word", ["a.log", "./sub/../a.log", "soft.log", "hard.log", "--config=a.log"])
@pytest.mark.parametrize("target", ["a.log", "soft.log", "hard.log", "here/a.log"])
def test_an_input_is_never_overwritten(target, word):
    Path("a.log").write_text("log")
    os.mkdir("sub")
    os.symlink("a.log", "soft.log")
    os.symlink(".", "here")
    os.link("a.log", "hard.log")
    with pytest.raises(UsageError, match="would overwrite an input"):
        to(target, inputs=["train.py", word])


def test_nor_is_the_file_on_standard_input():
    Path("a.log").write_text("log")
    with redirected(0, "a.log", "rb"):
        to("b.log", inputs=["-"])
        with pytest.raises(UsageError, match="standard input"):
            to("a.log", inputs=["-"])


def test_a_folder_that_is_a_file_is_refused_before_the_work():
    Path("reports").touch()
    with pytest.raises(UsageError, match="reports is a file"):
        to("reports/7/r.json")


def test_words_that_name_no_file_refuse_nothing():
    Path("r.txt").write_text("old")
    to("r.txt", inputs=["train.py", "--lr=0.1", "", "-", "a\0b", "x" * 5000, ".", "/"]).save(REPORT)
    assert Path("r.txt").read_text() == PRINTED


@pytest.mark.parametrize(
    ("name", "content", "refused"),
    [
        ("gpu1.json", codec.dumps(REPORT).encode(), True),
        ("graph.pt", b"PK\x03\x04\0\0", True),
        ("infos.pkl", b"\x80\x02].", True),
        ("last-comparison.json", b'{"groups": []}', False),
        ("last-data-report.json", codec.dumps(Report(verdict="pass", command="data")).encode(), False),
    ],
)
def test_in_an_input_folder_only_what_is_read_is_protected(name, content, refused):
    os.makedirs("folder/sub")
    os.mkdir("elsewhere")
    Path("folder/sub", name).write_bytes(content)
    with pytest.raises(UsageError, match="a file in folder") if refused else contextlib.nullcontext():
        to(f"folder/sub/{name}", form="json", inputs=["folder"])
    assert to(f"folder/sub/{name}", "folder/new.json", form="json", inputs=["elsewhere"]).files


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_replaced_report_keeps_its_mode_and_is_never_more_readable(mode, monkeypatch):
    Path("r.json").write_text("old")
    os.chmod("r.json", mode)
    os.symlink("r.json", "latest.json")
    created, real_open = [], os.open

    def watched_open(*arguments):
        descriptor = real_open(*arguments)
        created.append(os.fstat(descriptor).st_mode & 0o077)
        return descriptor

    monkeypatch.setattr(os, "open", watched_open)
    store.save(Path("latest.json"), "new")
    assert (created, stat.S_IMODE(os.stat("r.json").st_mode), Path("r.json").read_text()) == ([0], mode, "new")


def test_a_new_report_follows_the_umask():
    Path("plain").touch()
    store.save(Path("r.json"), "new")
    assert os.stat("r.json").st_mode == os.stat("plain").st_mode


@pytest.mark.skipif(os.getuid() != 0, reason="giving a file away takes root")
@pytest.mark.parametrize("allowed", [True, False])
def test_owner_and_group_are_kept_or_else_the_new_group_gains_nothing(allowed, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    Path("r.json").write_text("old")
    os.chown("r.json", 1234, 5678)
    os.chmod("r.json", 0o640)
    if not allowed:
        monkeypatch.setattr(os, "fchown", refuse)
    store.save(Path("r.json"), "new")
    new = os.stat("r.json")
    expected = (1234, 5678, 0o640) if allowed else (0, os.getgid(), 0o600)
    assert (new.st_uid, new.st_gid, stat.S_IMODE(new.st_mode)) == expected


def test_an_access_control_list_is_kept_and_the_folders_is_not_gained():
    anyone = 0xFFFFFFFF
    entries = [(1, 6, anyone), (2, 4, 1234), (4, 0, anyone), (16, 4, anyone), (32, 0, anyone)]  # user 1234 may read
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    Path("listed.json").touch()
    Path("plain.json").touch()
    try:
        os.setxattr("listed.json", "system.posix_acl_access", acl)
        os.setxattr(".", "system.posix_acl_default", acl)
    except OSError:
        pytest.skip("this file system has no access control lists")
    store.save(Path("listed.json"), "new")
    store.save(Path("plain.json"), "new")
    assert os.getxattr("listed.json", "system.posix_acl_access") == acl
    assert "system.posix_acl_access" not in os.listxattr("plain.json")


def test_a_full_device_is_named_and_costs_no_other_output():
    with redirected(1, "/dev/full", "wb"), pytest.raises(ResourceError, match="standard output: No space left"):
        to("a.txt").deliver(REPORT)
    with redirected(1, "out", "wb"), pytest.raises(ResourceError, match="/dev/full: No space left"):
        to("/dev/full", "b.txt").deliver(REPORT)
    assert [Path(name).read_text() for name in ("a.txt", "b.txt", "out")] == [PRINTED] * 3


def test_a_full_quota_is_named_and_does_not_stop_a_rank_at_its_draft(monkeypatch):
    def over_quota(descriptor):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    monkeypatch.setattr(os, "fsync", over_quota)
    to("r.json").save_draft(REPORT)
    with pytest.raises(ResourceError, match=r"(?i)r\.json: .*quota"):
        to("r.json").save(REPORT)


def test_a_deleted_current_folder_is_named(tmp_path):
    os.rmdir(os.getcwd())
    with pytest.raises(ResourceError, match="current folder has been deleted"):
        to("r.json")
    to(tmp_path / "r.txt", inputs=["a.log", "."]).save(REPORT)
    assert (tmp_path / "r.txt").read_text() == PRINTED


def test_a_non_blocking_stream_gets_everything():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    thread = threading.Thread(target=lambda: (write("x" * 500_000, writer), os.close(writer)))
    thread.start()
    with open(reader) as pipe:
        assert len(pipe.read()) == 500_000
    thread.join()


def test_a_failed_save_keeps_the_old_file_and_leaves_no_part(monkeypatch):
    Path("r.json").write_text("old")
    monkeypatch.setattr(os, "fsync", lambda descriptor: os.close(-1))
    with pytest.raises(ValueError, match="cannot write"):
        store.save(Path("r.json"), "new")
    assert (os.listdir(), Path("r.json").read_text()) == (["r.json"], "old")


@pytest.mark.parametrize(
    ("template", "local_size", "path"),
    [
        ("{job}/{host}-{rank}.json", 2, "7/gpu1-3.json"),
        ("r.json", 1, "r-3.json"),
        ("{host}.json", 1, "gpu1.json"),
        ("{host}.json", 2, "gpu1-3.json"),
    ],
)
def test_two_tasks_never_share_a_file(template, local_size, path):
    assert str(outputs.expand(template, Job("slurm", "7", "gpu1", 3, 4, 0, local_size))) == path


def test_a_read_only_report_is_not_replaced(monkeypatch):
    Path("kept.json").write_text("old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anything
    with pytest.raises(PermissionError):
        replace_file(Path("kept.json"), b"new")
    assert Path("kept.json").read_text() == "old"
