"""Finds the Python exceptions in a log, each with its frames, as Python, IPython and pytest print them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from . import lines
from .logs import Log

_HEADER = "most recent call last"
_FRAME = re.compile(
    r"""File \\?"?((?:(?!File )[^"]){1,400}?)\\?"?, line \d|^([^"]{1,400}\.py)", line \d"""
    r"|^File (\S.{0,400}?):\d+"
    r"|^(\S[^:]?:?[^:]{0,400}?\.pyx?)(?::\d+:? in | in [\w<])"
    r"|^(Cell In|Input In|<ipython-input)"
)
_SIGN_OF_A_FRAME = re.compile(r", line \d|\.py| In|<ipython")
_LINE = re.compile(r"(?:, line |\.py:)(\d{1,7})")
_FUNCTION = re.compile(r"(?:\d,?|\.pyx?|>) in (?:\w{1,80}\.)?(<module>|\w{1,80})")
#: After an unknown prefix, or in a sentence, whose language may have no spaces and a colon of its own.
_EXCEPTION_FURTHER_ON = re.compile(
    r"(?<![\w.])[A-Za-z_][\w.]{0,80}(?:Error|Exception)(?:: | ?[:\N{FULLWIDTH COLON}] ?(?=[^\s\d:]))", re.ASCII
)
_BARE_CLASS = re.compile(r"(?:[a-z_]\w*\.)+[A-Z][a-z]\w*", re.ASCII)
_HANDS_ON = re.compile(r"\((?:self, )?\*\w+, \*\*\w+\)$")
_MARKED = re.compile(r"(?m)^(?:-{0,9}>|❱) ?\d+[ │]+(.*)")
_STATEMENT = re.compile(r"(?:assert|import|return)\b|from [\w.]+ import |[\w.]+(?:[(\[]|(?:, [\w.]+)* = )")
_OF_WHAT_WAS_NEVER_SET = ("NameError", "UnboundLocalError", "AttributeError: 'NoneType'")
#: Frames belong to an exception no further down than this many rows.
_REACH = 40
_MOST_EXCEPTIONS = 200
UP_TO_PACKAGES = re.compile(r"(?<!\S)\S*-packages[/\\]")
_INSTALLED = re.compile(r"(?:(?:site|dist)-packages|bdist\.[\w-]{1,30}/egg)[/\\]+(?:[^/\\\s]{1,100}\.egg[/\\]+)?(\w+)")
_OF_CYTHON = re.compile(r"\w+[/\\][\w/\\.]+\.p(?:yx|xi|xd)")
_OF_PYTHON = re.compile(r"(?i)^<frozen|[/\\]lib(?:64)?[/\\]+(?:python[\d.]*[/\\]+)?(?:\w+[/\\]+){0,2}\w+\.py$")
_IN_PYTHON = re.compile(r"(?i)^<frozen|python|conda|envs")


def installed_package(path: str) -> str | None:
    """The folder or file of site-packages that a path leads into."""
    found = _INSTALLED.findall(path)
    return found[-1] if found else None


class Frame(NamedTuple):
    path: str
    code: str  # the source line that was running
    function: str = ""
    line: str = ""

    @property
    def is_import(self) -> bool:
        return self.function == "<module>"

    @property
    def starts_a_program(self) -> bool:
        """If it is the outermost."""
        return self.function in ("<module>", "_run_module_as_main")

    @property
    def hands_on(self) -> bool:
        """Whether it passes its own arguments on unchanged, as a decorator does."""
        return bool(_HANDS_ON.search(self.code[-80:]))

    @property
    def package(self) -> str | None:
        return installed_package(self.path)

    @property
    def short_path(self) -> str:
        return UP_TO_PACKAGES.sub("", self.path)

    @property
    def file(self) -> str:
        return re.split(r"[/\\]", self.path)[-1]

    @property
    def folders(self) -> list[str]:
        return re.split(r"[/\\]", self.path)[:-1]

    @property
    def is_standard_library(self) -> bool:
        return not self.package and bool(_OF_PYTHON.search(self.path) and _IN_PYTHON.search(self.path))


@dataclass
class Raised:
    row: int
    at: int  # in the row
    text: str
    frames: tuple[Frame, ...]  # the outermost first
    first_row: int  # of its traceback
    code_before: str  # the source line just before it, which a paste may keep without its frame
    handled: bool = False  # the code caught it, and then failed in another way
    tellings: list[range] = field(default_factory=list)  # the rows of each, with its traceback
    is_a_direct_cause: bool = False  # the next was raised from it

    @property
    def statement(self) -> str:
        """The code that raised it, if the log shows that."""
        return self.frames[-1].code if self.frames and not self.code_before.startswith("assert") else self.code_before

    @property
    def is_chained(self) -> bool:
        """Whether the next exception was raised while this one was being handled."""
        return self.handled or self.is_a_direct_cause

    @property
    def name(self) -> str:
        return self.text.partition(":")[0].strip().rpartition(".")[2]


def exceptions(log: Log) -> list[Raised]:
    """In order. Where the same one is told again with as many frames, as by each rank, only the first is given."""
    found: dict[tuple[str, int], Raised] = {}
    latest: Raised | None = None
    frames: list[Frame] = []
    first_row = last_frame_row = margin = 0
    has_header = False
    for number, row in enumerate(log.rows):
        if len(row.raw) < 8:
            continue
        if frames and number - last_frame_row > _REACH:
            frames = []
        text = row.text.replace("Exception has occurred: ", "")
        if _HEADER in text:
            frames, first_row, has_header = [], number, True
            margin = max(0, row.raw.find("Traceback"))  # what stands before it may well stand before the exception too
        elif "During handling of the above" in text and latest:
            latest.handled = True
        elif "was the direct cause of" in text and latest:
            latest.is_a_direct_cause = True
        # A row has several frames where a paste has lost its line ends.
        for frame in _FRAME.finditer(text) if _SIGN_OF_A_FRAME.search(text) else ():
            if not frames and (not has_header or number - first_row > _REACH):
                first_row = number
            _mark_last(frames, log, last_frame_row, number)
            path = next(filter(None, frame.groups()))
            function = _FUNCTION.search(text, frame.start())
            line = _LINE.search(text, frame.start())
            code = log.between(number + 1, number + 2)
            frames.append(Frame(_in_full(path, frames), code, function[1] if function else "", line[1] if line else ""))
            last_frame_row = number
        at = _exception_at(row.raw, text, margin if frames else None)
        if at is None and frames and not row.raw[0].isspace() and _has_another_name(text, log.rows[first_row].text):
            at = max(0, row.raw.find(text))
        if at is not None:
            _mark_last(frames, log, last_frame_row, number)
            told = lines.without_prefixes(row.raw[at:])
            if latest and told.startswith(_OF_WHAT_WAS_NEVER_SET) and _ended_a_long_block(latest):
                latest.handled = False  # the clean-up after it lacks what it would have defined
            latest = Raised(
                number, at, told, tuple(frames), first_row if frames else number, _code_before(log, number, at)
            )
            if len(found) < _MOST_EXCEPTIONS or (frames and len(found) < 2 * _MOST_EXCEPTIONS):
                latest = found.setdefault((told, len(frames)), latest)
            latest.tellings.append(range(first_row if frames else number, number + 1))
            frames, has_header = [], False
    if frames and latest and not latest.frames and not has_header:  # TorchScript and debuggers print the message first
        latest.frames = tuple(frames)
    return list(found.values())


def _in_full(path: str, above: list[Frame]) -> str:
    """A frame of Cython code has only its path within the package, such as h5py/h5f.pyx."""
    site = UP_TO_PACKAGES.match(above[-1].path) if above and _OF_CYTHON.fullmatch(path) else None
    return site[0] + path if site else path


def _ended_a_long_block(raised: Raised) -> bool:
    """It came from deep in a call, and not from a line that the code tried on purpose, such as an import."""
    return len(raised.frames) > 1 and not raised.frames[0].code.startswith(("import ", "from "))


def _code_before(log: Log, row: int, at: int) -> str:
    before = lines.without_prefixes(log.rows[row].raw[:at]) or log.between(row - 1, row)
    return before if _STATEMENT.match(before) else ""


def _mark_last(frames: list[Frame], log: Log, start: int, end: int) -> None:
    """IPython and rich print several rows below a frame, and mark the one that was running."""
    if frames and (marked := _MARKED.search(log.between(start + 1, end))):
        frames[-1] = frames[-1]._replace(code=marked[1].strip())


def _has_another_name(text: str, header: str) -> bool:
    """Whether it is an exception whose name does not end as usual. IPython also gives the name in the header."""
    name = text.partition(":")[0]
    return bool(_BARE_CLASS.fullmatch(text)) or (": " in text and header.startswith(f"{name}  "))


def _exception_at(raw: str, text: str, margin: int | None) -> int | None:
    """`margin` is None outside a traceback."""
    if lines.is_exception(text) or (margin is not None and lines.is_a_crash(text)):
        return max(0, raw.find(text))
    if margin and lines.is_exception(raw[margin:].rstrip()):
        return margin
    further = _EXCEPTION_FURTHER_ON.search(raw) if "Error" in raw or "Exception" in raw else None
    if not further or "except " in raw or lines.is_noise(raw):
        return None
    before, rest = raw[: further.start()], raw[further.start() :]
    if lines.is_a_metric(rest) or lines.is_quoted_code(before, rest) or (margin is None and lines.is_mild(before, "")):
        return None
    return further.start()
