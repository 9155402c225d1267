"""Cuts text without leaving half of a secret, which redaction would no longer recognise."""


def shorten(text: str, limit: int) -> str:
    """The start of `text`, at most `limit` characters long, ending between words. Nothing is redacted."""
    if len(text) <= limit:
        return text
    end = limit
    while end and not text[end].isspace():
        end -= 1
    return text[:end].rstrip()
