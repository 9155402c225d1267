"""Finds credentials in text, and cuts text without leaving half of one, which redaction would not recognise.

Patterns are kept as strings, so that `re` compiles each on first use. Every search takes linear time: a repeat is
either bounded, or consumed by the match that it is in.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

#: A machine's address, known by the port after it. Without a port, four numbers are as likely to be a version.
ADDRESS = (
    r"(?<![\w.])(?!127\.|0\.0\.0\.0)(?P<host>\d{1,3}(?:\.\d{1,3}){3})[\]']?[:<,] ?\d{2,5}\b(?!\.\d)"
    r"|(?:connect to \(|tcp://(?!localhost|127\.|0\.0\.0\.0))"  # as torch.distributed words it
    r"(?P<name>[\w.:-]{1,253}?)(?:, \d|:\d{2,5}\b(?![:,]))"
)

_KEYWORD = (
    r"(?P<keyword>token|secret|pass(?:word|wd|phrase)|credentials?"
    r"|(?:api|access|secret|private|account|auth|wandb|license)[_-]?key(?:[_-]?id)?"
    r"|(?-i:(?<=[A-Z]_)(?:KEY|PASS|PWD)|\bpwd))"
    r"(?:_?\d{1,2}|(?-i:_(?!FILE|PATH|DIR|ID)[A-Z_]{1,20}))?"  # TOKEN2 and TOKEN_PROD, but not token_type_ids
)
#: To the closing quote, or else to a space or to the punctuation before the next item of a list.
_VALUE = (
    r"""(?:[bfru]?(?P<quote>\\?['"])(?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*)"""
    r"""|(?P<bare>(?:(?![,;&)}\]][,;:)}\]]{0,3}(?:[\s'"]|$|[\w-]{1,30}=))(?:[^\s'"]|['"](?=\w)))+))"""
)
_SEPARATOR = r"""(?:\\?['"]\]?)?[ \t]{0,8}(?P<sign>=>|=(?!=)|:(?![:=]))[ \t]{0,8}"""
#: A traceback shows source lines, where an attribute, a call or a subscript is assigned.
_SOURCE_CODE = r"""(?:self|args|cfg|config|os|torch)\.|[a-z_.]{2,60}[(\[](?:\W|$|[a-z_.]{1,60}[\s,=)\]])"""
_ASSIGNMENT = rf"(?i){_KEYWORD}{_SEPARATOR}(?!{_SOURCE_CODE}){_VALUE}"
_OPTION = rf"(?i)(?<![\w-])--?(?:[a-z]{{1,20}}[_-]){{0,3}}{_KEYWORD}"
_OPTION_WITH_VALUE = rf"""{_OPTION}(?P<sign>[ \t]{{1,8}}|['"], ?)(?!['"]?-){_VALUE}"""

#: In a language model's log, a token is a piece of a sentence.
_PIECE_OF_A_SENTENCE = r"(?i)(?<![a-z])(?:pad|eos|bos|unk|sep|cls|mask|next|last|first|start|end|stop|per)[_/-]$"
_NO_VALUE = r"(?i)none|null|true|false|str|bytes|bool|int|\*+|\$\{?[a-z_]+\}?|<[\w|/ -]*>|\{\w*\}"
_NEXT_WORD_OF_A_SENTENCE = {"to", "is", "or", "and", "for", "was", "must", "with", "option", "flag", "argument"}

_AUTHORIZATION = r"""(?i)authorization(?:\\?['"]\]?)?[ \t]{0,8}(?:[:=]|(?<=['"]),)[ \t]{0,8}(?:b?\\?['"])?"""
#: Wherever one of these matches, its group is a credential.
_CERTAIN = (
    rf"""{_AUTHORIZATION}(?:bearer|basic|token|apikey|key|negotiate|oauth)[ \t]{{1,8}}([^\s'"\\]+)""",
    rf"{_AUTHORIZATION}(?=[\w.+/=~-]{{0,40}}\d)([\w.+/=~-]{{12,}})",
    r"""(?i)\bcookie['"]?: ?['"]?([\w.-]{1,60}=[^\n'"]+)""",
    r"(?i)\bbearer ([\w.+/=~-]{16,})",
    r"\bBasic (?=[A-Za-z+/]{0,60}[\d=]|[A-Z]?[a-z]{0,3}[A-Z])([A-Za-z0-9+/]{16,}={0,2})(?![\w-])",
    r"""(?i)[?&](?:[\w-]{0,40}[_-])?(?:key|sig|signature|auth|jwt)=([^&\s'"]+)""",
    r"""(?<!\S)(?:-u|--user) ['"]?[a-zA-Z][\w.@-]{0,60}:([^\s'"]+)""",  # curl
    r"\blogin \S{1,60} password (\S+)",  # .netrc
    r"(?i)secret_access_key ([\w+/]{16,})",
    r"\bwandb login ([0-9a-f]{40})",
    r"/t/([a-z]{2}-[0-9a-f-]{20,})",  # a conda channel
    r"PRIVATE KEY-----(?:\s|\\n){1,4}((?:[A-Za-z0-9+/=]|\s|\\n){16,})",
    r"(?<![A-Za-z0-9])((?:github_pat_|glpat-|pypi-Ag|xox[abprs]-\d|wandb_v1_|AIza)[\w-]{16,}|A[KS]IA[A-Z0-9]{16,})",
    r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",  # a JSON web token
)
#: People also start the names of their folders and environments like this.
_PREFIXED = r"(?<![A-Za-z0-9])(?:gh[pousr]_|hf_|nvapi-|pypi-|sk-(?:proj-|ant-api\d\d-|or-v1-)?)(?P<body>[\w-]{16,})"


def _url_logins(text: str) -> Iterator[Span]:
    """What comes before the @ of a URL. A password may hold / and @, and a path may end in @revision."""
    for url in re.finditer(r'://((?:(?!://)[^\s"])+)', text):
        rest = url[1]
        authority = rest.partition("/")[0]
        has_port = re.fullmatch(r"(?:localhost|\[[\w:]*\]|[\w-]*\.[\w.-]*):\d{1,5}", authority)
        has_password = ":" in authority and not has_port
        candidates = rest if has_password else authority
        before_a_host = re.search(r"@(?:[\w-]{1,63}\.){1,8}[\w-]{1,63}(?::\d{1,5})?/", candidates)
        end = before_a_host.start() if before_a_host else candidates.rfind("@")
        login = rest[: max(end, 0)]
        is_account_name = login == "git" or (":" not in login and text.endswith("ssh", 0, url.start()))
        is_revision = "@" not in authority and login.endswith(".git")
        if login and not is_account_name and not is_revision:
            yield url.start(1), url.start(1) + end


def _is_credential(found: re.Match[str]) -> bool:
    """Whether what follows a word such as `token` is a secret, and not code, a sentence or a setting left empty."""
    keyword, value = found["keyword"].lower(), found["quoted"] or found["bare"]
    if not value or re.fullmatch(_NO_VALUE, value):
        return False
    before = found.string[max(0, found.start("keyword") - 8) : found.start("keyword")]
    if keyword == "token" and re.search(_PIECE_OF_A_SENTENCE, before):
        return False
    if found["quoted"]:
        return True
    passes_a_variable_on = found.string.endswith(value, 0, found.end("keyword"))  # hf_token=hf_token
    if passes_a_variable_on or value in _NEXT_WORD_OF_A_SENTENCE:
        return False
    if keyword == "token" and re.fullmatch(r"-?\d{1,5}|[A-Z][a-z]+(?:\.[A-Z][a-z]+)+", value):  # as in a lexer
        return False
    ends_a_phrase = found["sign"] == ":" and before.endswith(" ") and keyword in ("token", "credentials")
    return not (ends_a_phrase and re.fullmatch(r"[A-Za-z][a-z]{0,14}\.?|\W+", value))  # "unexpected token: newline"


def _named_values(text: str) -> Iterator[Span]:
    if not re.search(f"(?i){_KEYWORD}", text):  # as in most reports, which then need not compile the two below
        return
    for pattern in (_ASSIGNMENT, _OPTION_WITH_VALUE):
        for found in re.finditer(pattern, text):
            if _is_credential(found):
                yield found.span("quoted" if found["quoted"] else "bare")


def _looks_random(body: str) -> bool:
    """A name is made of words. A token is one long run, or keeps changing between upper case, lower and digits."""
    if re.match(r"[A-Za-z0-9]{30}", body):
        return True
    runs = re.findall(r"[A-Z]+|[a-z]+|[0-9]+", body)
    changes = len(runs) - body.count("_") - body.count("-")
    return changes > 0.45 * len(body) and body != body.lower()


def credentials(text: str) -> list[Span]:
    """Where the passwords, tokens and keys are, in order and without overlaps."""
    spans = [*_url_logins(text), *_named_values(text)]
    spans += [found.span(1) for pattern in _CERTAIN for found in re.finditer(pattern, text)]
    spans += [found.span() for found in re.finditer(_PREFIXED, text) if _looks_random(found["body"])]
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def names_a_credential(name: str) -> bool:
    """Whether this is an option or a variable, such as --password or HF_TOKEN, whose value is a secret."""
    return bool(re.fullmatch(_OPTION, name) or (name.isupper() and re.search(rf"(?i){_KEYWORD}$", name)))


#: Where to cut, the best first: between words, between paths, between folders, and between the parts of a name.
_BOUNDARIES = (r"\s", r"[^\w.@/\\-]", r"[^\w.@-]", r"[\W_]")
#: How much is given up for a better place. No user's name is this long.
_LONGEST_NAME = 100
#: How far past the limit a credential is followed.
_LONGEST_CREDENTIAL = 4096


def _boundary(text: str, limit: int) -> int:
    start = max(0, limit - _LONGEST_NAME)
    for pattern in _BOUNDARIES:
        places = [found.start() for found in re.finditer(pattern, text[start : limit + 1])]
        if places:
            return start + places[-1]
    return limit if start else 0


def shorten(text: str, limit: int) -> str:
    """The start of `text`, at most `limit` characters long. A secret or a name is kept whole or left out.

    Nothing is hidden here: that is left to redaction, which the user can turn off.
    """
    if len(text) <= limit:
        return text
    nearby = text[: limit + _LONGEST_CREDENTIAL]
    end = _boundary(text, limit)
    addresses = [found.span() for found in re.finditer(ADDRESS, nearby)]
    for start, stop in sorted(credentials(nearby) + addresses, reverse=True):
        # The @ after a URL's password is what marks it as one.
        if start < end < stop or (end == stop and text[stop] == "@"):
            end = start
    return text[:end].rstrip()
