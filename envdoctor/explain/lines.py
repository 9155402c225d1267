"""Tells what one line of a log is: a warning, quoted source code, a person's remark, or a Python exception."""

import errno
import os
import re

from .noise import DEACTIVATION, METRIC, NOISE

#: What launchers, schedulers, loggers, pip and issue trackers put before each line.
_PREFIXES = (
    r">+(?=\s|$)|[|│]|`{1,3}",  # a quotation, a box or a fence
    r"\[[^\]\n]{0,60}\]:?",  # [rank0]: and the like
    r"\((?=[\w .=,-]*pid=)[^)\n]*\)",  # Ray
    r"\d{1,5}:(?=\s)",  # srun --label
    r"#\d+ [\d.]+|[\w.-]+\s+\|(?=\s)|std(?:out|err) [FP]",  # Docker and Kubernetes
    r"E(?=\s{3})",  # pytest
    r"(?:ERROR|INFO|WARNING) \d\d-\d\d [\d:]{8}(?: [\w.]+:\d+\])?",  # vLLM
    r"\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,+Z-]+|\d\d:\d\d:\d\d[\d.,]*",
    r"[\w :]{0,42}\d%\|.{0,200}?\| \S+ \[[^\]]{0,500}\]",  # a progress bar
)
_PREFIX = re.compile(rf"\s*(?:(?:{'|'.join(_PREFIXES)})\s*){{0,8}}")
#: A line of source code in a traceback, which may well quote an error's text.
_CODE = re.compile(
    r"(?:-*>|❱)?\s*\d+[\s│]{2}|-+> ?\d+\s|\d+ (?=assert |raise )"
    r"""|(?:if|elif|except|raise|assert|return|print|warnings\.warn|#(?!\s?error))[\s(]|f?["']"""
)
#: gcc and clang quote the source under each warning and error, behind its line's number.
_QUOTED_BY_A_COMPILER = re.compile(r"\s*(?:\d{1,6} \| |#\s*define )")
_COMMENT = re.compile(r"\s# ")
_RAISED = re.compile(r"\w(?:Error|Exception): |NCCL WARN")
_MILD_WORDS = re.compile(
    r"(?i)warn|\binfo\b|retry|skipping|falling back|(?<!not )(?<!un)(?<!ir)recover(?! this GPU)|(?<!_)ignor"
    r"|nvidia-smi: .{0,80}not found|will be disabled|fall back|defaulting to| which is incompatible\.$"
    r"|mkdir: .{0,300}File exists"
)
#: As glog, c10d, TensorFlow and Python's logging mark them.
_MARK_OF_A_WARNING = re.compile(r"(?:^|[\[\s])W(?:\d{3,4}\s|\s\S+\.(?:cc|cpp):)|\[WARN|[|-] WARNING +[|-]")
_OF_PYTHONS_WARNINGS = re.compile(r":\d+: \w{0,60}Warning: ")
_SOURCE_OF_A_WARNING = re.compile(r"  (?!File )\S")
_CALL_WITH_A_MESSAGE = re.compile(r"""[\w.]{1,80}\(f?["']""")
_AT_A_DEBUGGERS_PROMPT = re.compile(r"(?:\(Pdb\) )?\*\*\* (?:[A-Z]\w{1,40}Error: |$)")
_MARK_OF_A_NOTE = re.compile(r"(?:^|[\[\s])I(?:\d{3,4}\s|\s\S+\.(?:cc|cpp):)|\[INFO")
#: Words that a person writes around a pasted error, and no program does.
_REMARK = re.compile(r"(?:^|[\s,])(?:I|[Ii]'(?:m|ve)|[Mm]y|[Ww]e (?:got|get|tried))\s[a-z]")
_EXCEPTION = re.compile(
    r"[\w.]*(?:Error|Exception|\wInterrupt|Stop\w{0,5}Iteration|NotFound)(?: ?:.*)?"
    r"|(?:[a-z_]\w*\.)+(?:[A-Z][A-Z\d_]*[a-z]\w*|error|timeout):(?: .*)?",
    re.ASCII,
)
_FAILURE = re.compile(
    r"(?i)(?<!\bno )(?<!\b0 )(?<!without )(?<!-Wno-)(?<!squared )(?<!absolute )(?<!level\.)"
    r"\b(?:error|failed|failure|fatal|abort(?:ed)?|exception|crashed)"
    r"(?![\w/@-]|\.[a-z])"
    r"(?!\s*[:=]?\s*(?:[\d.]+(?:[\s,%]|$)|\d+\.\d+[a-z°])|\s(?:rate|count)|\s\w{1,30}[:=] ?0\b)"
    r"|^F\d{4,8} \d\d:\d\d"
    r"|make(?:\[\d+\])?: \*\*\* |\*\*\* .{0,200}Error \d|(?:(?:terminated|killed) (?:by|with)|sending) signal"
    r"|core dumped|exit(?:ed with)? ?(?:code|status)\W{1,4}[1-9]|command not found|no such file|permission denied"
    r"|^(?:could not|cannot|can't|unable to|critical:|(?-i:CRITICAL)) |\bcancelled at\b"
    r"|^\S{1,200}: (?:-c: )?line \d+: |^\S{1,200}\.sh: ?\d+: |^-?(?:ba|z)?sh:|_FULL_ERROR=1 for"
)
#: A Unix program ends its complaint with one of these.
_ERRORS_OF_THE_SYSTEM = {os.strerror(code) for code in errno.errorcode}
_COMPLAINT = re.compile(
    r"(?i)\bnot (?:a valid|allowed|available|found|supported|installed|defined|exist)"
    r"|is not recognized|\b(?:cannot|can't|could not|unable to|invalid) |out of (?:bounds|range)"
)
#: A progress bar that has moved, or a training loop's own line with a measure in it.
_PROGRESS = re.compile(
    r"\d/\d{1,9}\].{0,200}?[Ll]oss\W{1,4}\d+\.\d|^\{'loss': \d|[1-9]\d{0,8}it \[\d|"
    r"[1-9]\d{0,2}%\||(?i:\b(?:epoch|iter|iteration|step)\b[ :=(\[]{0,4}\d.{0,200}?[a-z][\w@]{0,30}[ :=]{1,4}\d+\.\d)"
)
_OF_TRAINING = re.compile(r"(?i)loss|epoch|\btrain")
_SUCCESS = re.compile(
    r"(?i)(?:\w+ ){0,2}(?:done|finished(?: \w+)?|completed?)\W{0,3}$|successfully |saving |saved |\d+ passed"
)
#: As compilers and setuptools mark one, with or without the place in the source. pip's own begin with ERROR.
_OF_A_TOOL = re.compile(r"(?:^|[\d)]: |[\w+] ?: )(?:fatal )?error(?: [A-Z]+\d{4})? ?: (?!command |\S+$)")
_OF_MESON = re.compile(r"meson\.build:\d+:\d+: ERROR: ")
#: What code raises when it goes on without a part that failed to load.
_LACKS_SOMETHING = re.compile(
    r"NoneType|not (?:defined|available|found)|has no attribute|ImportError|ModuleNotFound|NotImplemented"
    r"|takes no arguments"
)
_GOES_ON = re.compile(r":$|\.(?:cu|cc|cpp|h)[( :]\d+\)?$")
_FROM_A_WORKER = re.compile(r"Caught \w+ in .{0,60}$")
_PASSES_ON = re.compile(
    r"RemoteTraceback|ChildFailedError|CalledProcessError|ProcessRaisedException|ProcessExitedException|SignalException"
    r"|BackendCompilerFailed: backend=\S+ raised:$|See root cause above|look up to see its traceback"
)


def without_prefixes(line: str) -> str:
    return _PREFIX.sub("", line, count=1).rstrip(" \t│`")


def own_part(before: str) -> str:
    """What stands between a line's prefixes and a match. The `x` holds the match's place, so no space is lost."""
    return without_prefixes(before + "x")[:-1]


def is_quoted_code(before: str, rest: str) -> bool:
    """Whether a match is in a string or a comment. The line is `before` the match, then the `rest`."""
    if _RAISED.search(before) or _REMARK.search(before):
        return False
    in_string = before.count('"') % 2 or before.count("'") % 2
    if before.count('"') % 2 and _QUOTED_BY_A_COMPILER.match(before):
        return True
    return bool(_COMMENT.search(before) or (in_string and _CODE.match(without_prefixes(before + rest))))


def introduces_a_quotation(before: str) -> bool:
    """Whether a quotation mark after this text is a person's: there is no text, or it is a sentence."""
    return not (_RAISED.search(before) or _CODE.match(before) or re.search(r"[=(]", before) or is_mild(before, ""))


def is_mild(before: str, rest: str) -> bool:
    """Whether the line presents a match as something that the job survived."""
    if is_at_a_debuggers_prompt(before + rest[:80]):
        return True
    if (raised := _RAISED.search(before)) and "Warning" not in before:
        return is_logged_as_a_warning(before[: raised.start()])
    is_marked = is_logged_as_a_warning(before) or _MARK_OF_A_NOTE.search(before)
    return bool(is_marked or _MILD_WORDS.search(own_part(before) + rest[:200]))


def is_logged_as_a_warning(prefix: str) -> bool:
    return bool(_MARK_OF_A_WARNING.search(prefix))


def is_at_a_debuggers_prompt(line: str) -> bool:
    return bool(_AT_A_DEBUGGERS_PROMPT.match(line))


def begins_a_warning(line: str) -> bool:
    return "Warning: " in line and bool(_OF_PYTHONS_WARNINGS.search(line))


def is_a_warnings_source(line: str) -> bool:
    """Python ends a warning with the line that issued it, indented by two spaces. Behind a prefix, that is a call."""
    return bool(_SOURCE_OF_A_WARNING.match(line) or _CALL_WITH_A_MESSAGE.match(without_prefixes(line)))


def shows_progress(text: str) -> bool:
    return bool(_PROGRESS.search(text))


def is_of_training(text: str) -> bool:
    """As opposed to the progress of a download, or of loading."""
    return bool(_OF_TRAINING.search(text))


def is_an_open_bar(text: str) -> bool:
    return ("%|" in text and "100%|" not in text) or "it [" in text


def is_remark(line: str) -> bool:
    return bool(_REMARK.search(line)) and not is_exception(without_prefixes(line))


def is_noise(line: str) -> bool:
    return bool(NOISE.search(line)) and "fatal error" not in line and not is_exception(without_prefixes(line))


def tells_of_failure(text: str) -> bool:
    has_the_words = bool(_FAILURE.search(text)) or text.rpartition(": ")[2] in _ERRORS_OF_THE_SYSTEM
    return has_the_words and not is_mild("", text) and not is_noise(text)


def is_a_tools_error(text: str) -> bool:
    is_marked = ("error" in text and _OF_A_TOOL.search(text)) or ("ERROR" in text and _OF_MESON.search(text))
    return bool(is_marked) and not is_mild("", text[:200]) and not is_noise(text)


def tells_of_success(text: str) -> bool:
    return bool(_SUCCESS.match(text)) and not _FAILURE.search(text)


def complains(text: str) -> bool:
    """In words that are too common to mean a failure, unless they are a log's last."""
    return bool(_COMPLAINT.search(text)) and not is_mild("", text) and not is_noise(text)


def lacks_something(message: str) -> bool:
    return bool(_LACKS_SOMETHING.search(message))


def goes_on_below(message: str) -> bool:
    """It ends in a colon, or in the place in a source file that C++ code gives before its reason."""
    return bool(_GOES_ON.search(message[-40:]))


def is_exception(text: str) -> bool:
    if not _EXCEPTION.fullmatch(text) or text.startswith(("Error:", "Error :")):
        return False
    return DEACTIVATION not in text and not is_a_metric(text)


def is_a_metric(text: str) -> bool:
    return bool(METRIC.match(text))


def is_a_crash(text: str) -> bool:
    """As faulthandler announces one."""
    return text.startswith(("Fatal Python error: ", "Windows fatal exception: "))


def only_passes_on(exception: str) -> bool:
    """Whether it was raised only to say that something else failed."""
    return bool(_PASSES_ON.search(exception)) or announces_a_workers_error(exception)


def announces_a_workers_error(line: str) -> bool:
    """It has the name of the real exception, which follows with its own traceback."""
    return bool(_FROM_A_WORKER.search(line))
