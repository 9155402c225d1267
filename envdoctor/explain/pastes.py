"""Restores a message that a person has pasted to the form in which the program printed it.

People put it in quotes or in a sentence, leave out its exception, join or wrap its lines, cut off its end, or mistype
a letter. Their system may also have printed it in another language.
"""

import re
from collections.abc import Iterator

from . import lines
from .logs import Log
from .phrases import Phrase, Phrasebook
from .rows import Row
from .translations import in_english

#: A longer text is a program's own output, and is only translated.
LONGEST = 20_000
_MOST_LOST_LETTERS = 4
#: A shorter phrase says too little once one of its words is in doubt.
_SHORTEST_PHRASE = 12
#: A phrase that ends in this many characters of plain words is known without its last few.
_PLAIN_END = 24
_USUAL_WINDOW = 80

_EXCEPTION = r"[\w.]{0,80}(?:Error|Exception|Interrupt|Iteration)"
_ENDS_IN_AN_EXCEPTION = re.compile(rf"(?<=[a-z:] )(?=[A-Z]\w){_EXCEPTION}(?<!\bError)(?<!\bException)(?=\.?$)")
_LOST_LINE_END = re.compile(
    r"""(?<=\S) +(?=Traceback \(most|File "[^"]{1,400}", line \d)"""
    rf"|(?<=[^\s:]) +(?={_EXCEPTION}(?::|$))"
)
_FRAME_AND_CODE = re.compile(r"""(File "[^"]{1,400}", line \d+, in \S+) +(?=\S)""")
_QUOTED = re.compile(r"""(?:^|(?<=[\s:]))(["'`])`{0,2}(?=\S)(.{8,})\1(?=[\s.,]|$)""")
#: Markdown takes the underscores of __init__ for bold type.
_WITHOUT_UNDERSCORES = re.compile(r"(?:\*\*|(?<!\w))(init|new|call|getitem)(?:\*\*)?(?=\(\) (?:got|takes|missing))")
#: As an editor copies a notebook's error.
_MESSAGE_FIELD = re.compile(r'\s*"(?:message|evalue)": "(.*)",?')
#: The exceptions that Python's own messages come with.
_EXCEPTIONS = {
    "NameError": r"name '?\w+'? is not defined",
    "UnboundLocalError": r"(?:cannot access )?local variable '\w+' (?:referenced|where)",
    "ModuleNotFoundError": r"No module named ",
    "ImportError": r"cannot import name |DLL load failed|\S+: undefined symbol",
    "AttributeError": r"(?:(?:partially initialized )?module |type object )?'[\w.]+' (?:object )?has no attribute",
    "FileNotFoundError": r"\[Errno 2\] |No such file or directory: ",
    "NotADirectoryError": r"\[Errno 20\] ",
    "IsADirectoryError": r"\[Errno 21\] ",
    "FileExistsError": r"\[Errno 17\] ",
    "PermissionError": r"\[Errno 13\] ",
    "IndexError": r"(?:list|tuple|string) index out of range",
    "ZeroDivisionError": r"(?:float |integer )?division (?:or modulo )?by zero",
    "SyntaxError": r"invalid syntax",
    "RecursionError": r"maximum recursion depth",
    "UnicodeDecodeError": r"'[\w-]+' codec can't decode",
    "UnicodeEncodeError": r"'[\w-]+' codec can't encode",
    "TypeError": r"'\w+' object is not \w+able|unsupported operand type|[\w.]+\(\) (?:got|takes|missing) |can't pickle",
    "ValueError": r"(?:too many|not enough) values to unpack",
}
_WORD = re.compile(r"[A-Za-z]+")


def restored(log: Log, suspect_rows: list[int], book: Phrasebook) -> Log | None:
    """None where there is nothing to restore. Each row keeps the number of its line. A damaged word is looked
    for only in `suspect_rows`."""
    rows = in_english(log.rows) if len(log.text) > LONGEST else list(_mended(log.rows, suspect_rows, book))
    return Log(rows) if rows != log.rows else None


def _mended(rows: list[Row], suspect_rows: list[int], book: Phrasebook) -> Iterator[Row]:
    whole = dict(_unwrapped(rows))
    for number, row in zip(whole, in_english(list(whole.values())), strict=True):
        is_suspect = number in suspect_rows
        for text in _printed_lines(_WITHOUT_UNDERSCORES.sub(r"__\1__", row.raw)):
            yield row._replace(raw=_with_its_exception(_respelt(text, book) if is_suspect else text))


def _unwrapped(rows: list[Row]) -> Iterator[tuple[int, Row]]:
    """A copy from a terminal has a line end wherever the window ended. Each row comes with its place in `rows`."""
    width = _width_of_the_window(rows)
    places = iter(enumerate(rows))
    for number, row in places:
        piece = row
        while len(piece.raw) == width and _goes_on(rows, number):
            number, piece = next(places)
            row = row._replace(raw=row.raw + piece.raw, ends_a_line=piece.ends_a_line)
        yield number, row


def _width_of_the_window(rows: list[Row]) -> int | None:
    """No row is longer, and it is the usual width, or several rows end there."""
    width = max((len(row.raw) for row in rows), default=0)
    full = {re.sub(r"\d", "", row.raw) for row in rows if len(row.raw) == width}
    return width if width == _USUAL_WINDOW or (width > _USUAL_WINDOW and len(full) > 1) else None


def _goes_on(rows: list[Row], number: int) -> bool:
    below = rows[number + 1].raw if number + 1 < len(rows) else ""
    return bool(below) and not below.startswith(("  ", "Traceback", "File ")) and not lines.is_exception(below)


def _printed_lines(pasted: str) -> Iterator[str]:
    """Quotes in an indented line, in source code or after an exception's name are the program's own."""
    if field := _MESSAGE_FIELD.fullmatch(pasted):
        yield field[1]
        return
    quoted = None if lines.is_noise(pasted) else _QUOTED.search(pasted)
    if quoted and not pasted[0].isspace() and lines.introduces_a_quotation(pasted[: quoted.start()]):
        yield from _LOST_LINE_END.split(quoted[2].rstrip("`"))
        if len(quoted[0]) >= len(pasted.rstrip(" .,")):
            return
    if 'File "' in pasted and not lines.is_exception(pasted):
        yield from _LOST_LINE_END.sub("\n", _FRAME_AND_CODE.sub(r"\1\n", pasted)).splitlines()
    elif lines.is_remark(pasted) and (exception := _ENDS_IN_AN_EXCEPTION.search(pasted)):
        yield exception[0]
    else:
        yield pasted


def _with_its_exception(text: str) -> str:
    if "Error" in text or text[:1].isspace():
        return text
    for name, message in _EXCEPTIONS.items():
        if (found := re.search(rf"(?<!\S)(?:{message})", text)) and not lines.is_mild(text[: found.start()], text):
            return f"{name}: {text[found.start() :]}"
    return text


def _respelt(text: str, book: Phrasebook) -> str:
    """With one word put right, if a known phrase then matches. The longest such phrase decides."""
    words = list(_WORD.finditer(text))
    best, longest = text, _SHORTEST_PHRASE
    for phrase, lacking in book.lacking_one_of({word[0].lower().encode() for word in words}):
        if len(phrase) < longest:
            continue
        for mended in _with_word(lacking, text.rstrip(), words):
            if Phrase(phrase).pattern.search(mended.lower()):
                best, longest = mended, len(phrase)
    return best if best != text else _with_its_end(text, book)


def _with_its_end(text: str, book: Phrasebook) -> str:
    """A sentence that stops a few letters short of a known phrase's end. After a colon, they would be a name."""
    ending = text.rstrip().lower()
    for _, phrase in book.entries:
        if len(phrase) < _PLAIN_END or not phrase[-_PLAIN_END:].replace(" ", "").isalnum():
            continue
        for lost in range(1, _MOST_LOST_LETTERS + 1):
            if ending.endswith(phrase[-_PLAIN_END:-lost].lower()):
                return text.rstrip() + phrase[-lost:]
    return text


def _with_word(meant: str, text: str, words: list[re.Match[str]]) -> Iterator[str]:
    for word in words:
        if _was_meant(meant, word[0].lower(), is_last=word.end() == len(text)):
            yield text[: word.start()] + meant + text[word.end() :]


def _was_meant(meant: str, written: str, is_last: bool) -> bool:
    if is_last and meant.startswith(written):
        return len(meant) - len(written) <= _MOST_LOST_LETTERS
    return len(meant) == len(written) > 4 and sum(a != b for a, b in zip(meant, written, strict=True)) == 1
