"""Rewrites the tracebacks of other printers, such as rich and IPython, as Python prints one, and ends a cut one.

Each row keeps the number of its line.
"""

import itertools
import re
from collections.abc import Iterator

from . import lines
from .rows import Row

HEADER = "Traceback (most recent call last):"

_BOXED = re.compile(r"[│|] ?(.*?) *[│|]?\s*$")
_BOX_ENDS = re.compile(r"[╰└+][─-]{20}")
_PATH_BEGINS = re.compile(r"[/~<]|[A-Za-z]:[\\/]|\.\.?[\\/]|\S+\.py\b")
_PLACE = re.compile(r"(.+):(\d{1,7}) ?in ?(<\w+>|\w+)")
_MARKED = re.compile(r" *[❱>] *\d+ ([^\n]*)")
#: rich wraps a frame's path onto this many rows at most.
_ROWS_OF_A_PLACE = 6
_MOST_WRAPPED_ROWS = 12

_BARE_FRAME = re.compile(r"(?m)^\S{1,200}\.py \d{1,7} (?:<\w+>|\w+)$")
_BARE_EXCEPTION = re.compile(r"([\w.]{0,80}(?:Error|Exception)):\s*")
_OF_A_DEBUGGER = re.compile(r"Exception has occurred: (\w{1,80})(?: +\(note: .*)?\s*")
_MOST_ROWS_OF_A_STACK = 300

#: A copy from Colab, JupyterLab or VS Code has the paths and the line numbers as links, in Markdown or HTML.
_LINK = re.compile(
    r"\[([^\[\]]{1,400})\]\((?:https?|file|vscode[\w-]*):[^\s)\[]{0,1000}\)|<a href='[^'<]{1,1000}'>([^<]{1,400})</a>"
)
_NAMED_HEADER = re.compile(r"(\w{1,80}) {2,}Traceback \(most recent call last\)")
_FIELD = re.compile(r"[-* ]{0,8}Exception (Type|Message):[* ]{0,4}(.+)")

_RAISE = re.compile(r"""raise (\w{0,60}(?:Error|Exception))\((['"])([^{}%]{4,400})\2\)""")
_ASSERT = re.compile(r"""assert .{1,200}, (['"])([^{}%]{4,400})\1""")

_STACK = re.compile(r"([Cc]urrent thread|Thread|Stack)(?: 0x\w+)?(?: \[[^\]]*\])? \(most recent call first\):")


def as_python_prints_them(rows: list[Row]) -> list[Row]:
    text = "\n".join(row.raw for row in rows)
    if ("](" in text or "<a href='" in text) and (".py" in text or "Traceback" in text):
        rows = [row._replace(raw=_LINK.sub(r"\1\2", row.raw)) for row in rows]
    if "❱" in text or "- Traceback (most recent call last) -" in text:
        rows = list(_without_boxes(rows))
    if _BARE_FRAME.search(text):
        rows = list(_with_whole_messages(rows, _BARE_EXCEPTION))
    if "Exception has occurred: " in text:
        rows = list(_with_whole_messages(_outermost_first(rows), _OF_A_DEBUGGER))
    if "  Traceback (most" in text:
        rows = list(_with_plain_headers(rows))
    if "Exception Type:" in text:
        rows = _with_fields_joined(rows)
    if "most recent call first" in text:
        rows = list(_with_crashes_in_order(rows))
    return rows + list(_lost_ending(rows))


def _lost_ending(rows: list[Row]) -> Iterator[Row]:
    """A paste that stops at a `raise` or an `assert` has the message all the same."""
    if len(rows) < 2 or ", line " not in rows[-2].raw:
        return
    if raised := _RAISE.fullmatch(rows[-1].text):
        yield rows[-1]._replace(raw=f"{raised[1]}: {raised[3]}")
    elif asserted := _ASSERT.fullmatch(rows[-1].text):
        yield rows[-1]._replace(raw=f"AssertionError: {asserted[2]}")


def _in_the_box(row: Row) -> str | None:
    found = _BOXED.search(row.raw[:500])
    return found[1] if found and not lines.own_part(row.raw[: found.start()]) else None


def _without_boxes(rows: list[Row]) -> Iterator[Row]:
    """Of each of rich's frames, only its place and the line that was running are kept."""
    number, is_in_a_frame = 0, False
    while number < len(rows):
        row, taken = rows[number], 1
        inside = _in_the_box(row)
        if inside is None:
            if is_in_a_frame and _BOX_ENDS.search(row.raw):
                message, wrapped = _unwrapped(rows[number + 1 : number + _MOST_WRAPPED_ROWS], len(row.raw.rstrip()))
                taken += wrapped
                yield from message
            else:
                yield row
            is_in_a_frame = False
        elif place := _place(rows[number : number + _ROWS_OF_A_PLACE]):
            frame, taken = place
            is_in_a_frame = True
            yield row._replace(raw=frame)
        elif not is_in_a_frame:
            yield row
        elif marked := _MARKED.match(inside):
            yield row._replace(raw="    " + marked[1].lstrip(" │|"))
        number += taken


def _place(rows: list[Row]) -> tuple[str, int] | None:
    """The frame that begins in the first row, and how many rows it takes."""
    pieces = []
    for row in rows:
        inside = _in_the_box(row)
        if not inside or inside.startswith((" ", "❱", "> ")) or re.match(r"\d+ [│|]", inside):
            break
        pieces.append(inside)
        if not _PATH_BEGINS.match(pieces[0]):
            break
        if found := _PLACE.fullmatch("".join(pieces)):
            return f'  File "{found[1]}", line {found[2]}, in {found[3]}', len(pieces)
    return None


def _unwrapped(rows: list[Row], width: int) -> tuple[list[Row], int]:
    """The message below a box as one row, and how many it was. A row goes on if its next word would not have fitted."""
    if not rows:
        return [], 0
    text, taken = rows[0].raw.rstrip(), 1
    for above, row in itertools.pairwise(rows):
        length, word = len(above.raw.rstrip()), row.text.partition(" ")[0]
        if length > width or length + 1 + len(word) <= width or HEADER[:-1] in row.raw:
            break
        was_cut_in_a_word = length == width and " " not in above.text
        text += ("" if was_cut_in_a_word else " ") + row.text
        taken += 1
    return [rows[0]._replace(raw=text, ends_a_line=rows[taken - 1].ends_a_line)], taken


def _with_whole_messages(rows: list[Row], announcement: re.Pattern[str]) -> Iterator[Row]:
    """pretty_errors and the debugger of VS Code print a message below the name of its exception."""
    remaining = iter(rows)
    for row in remaining:
        name = announcement.fullmatch(row.raw)
        if name and (message := next(remaining, None)):
            yield row._replace(raw=f"{name[1]}: {message.raw}", ends_a_line=message.ends_a_line)
        else:
            yield row


def _outermost_first(rows: list[Row]) -> list[Row]:
    """Below its message, the debugger of VS Code lists the frames from the innermost on."""
    ordered = list(rows)
    for start in (number + 2 for number, row in enumerate(rows) if _OF_A_DEBUGGER.fullmatch(row.raw)):
        frames: list[list[Row]] = []
        for row in rows[start : start + _MOST_ROWS_OF_A_STACK]:
            if row.text.startswith('File "'):
                frames.append([row])
            elif frames and row.raw.startswith(" "):
                frames[-1].append(row)
            else:
                break
        stack = [row for frame in reversed(frames) for row in frame]
        ordered[start : start + len(stack)] = stack
    return ordered


def _with_plain_headers(rows: list[Row]) -> Iterator[Row]:
    """IPython names the exception above its frames too, where it says less than the message below them."""
    last_told = {row.text.partition(":")[0].rpartition(".")[2]: number for number, row in enumerate(rows)}
    for number, row in enumerate(rows):
        named = _NAMED_HEADER.fullmatch(row.text)
        is_told_below = named and lines.is_exception(named[1]) and last_told.get(named[1], 0) > number
        yield row._replace(raw=HEADER) if is_told_below else row


def _with_fields_joined(rows: list[Row]) -> list[Row]:
    """The report of an application, such as ComfyUI, gives the exception's name and its message as two fields."""
    joined = list(rows)
    for number, (above, row) in enumerate(itertools.pairwise(rows)):
        name, message = _FIELD.fullmatch(above.raw), _FIELD.fullmatch(row.raw)
        if name and message and (name[1], message[1]) == ("Type", "Message"):
            joined[number : number + 2] = above._replace(raw=""), row._replace(raw=f"{name[2].strip()}: {message[2]}")
    return [row for row in joined if row.raw]


def _with_crashes_in_order(rows: list[Row]) -> Iterator[Row]:
    """faulthandler prints the signal, and then each thread's frames, the innermost first. One thread has crashed."""
    number = 0
    while number < len(rows):
        signal = rows[number]
        number += 1
        if not lines.is_a_crash(signal.text):
            yield signal
            continue
        stacks: dict[str, list[Row]] = {}
        stack: list[Row] | None = None
        while number < len(rows):
            text = rows[number].text
            if begins := _STACK.match(text):
                stack = stacks[begins[1]] = []
            elif stack is not None and text.startswith(("File ", "Garbage-collecting", "...")):
                stack.append(rows[number])
            elif not text.startswith("Extension modules: "):  # which lists all that are loaded
                break
            number += 1
        if crashed := stacks.get("Current thread") or stacks.get("Stack"):
            yield signal._replace(raw=HEADER)
            yield from reversed(crashed)
        yield signal
