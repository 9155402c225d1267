"""A known message is known however it is pasted."""

import re

import pytest

from .explain_logs import diagnosed, trace
from .test_signatures import KNOWN, logs_with


def on_the_last_line(change):
    def changed(log):
        before, end, last = log.rstrip("\n").rpartition("\n")
        return before + end + change(last.strip())

    return changed


#: Each way to paste a log, and the share of the examples that must keep their answer. Some cannot: a bare KeyError says
#: nothing without its name, and a short message loses its meaning with its last letters.
WAYS = {
    "no exception": (on_the_last_line(lambda line: re.sub(r"^[\w.]*(?:Error|Exception): ", "", line)), 0.9),
    "double quotes": (on_the_last_line('"{}"'.format), 0.98),
    "backticks": (on_the_last_line("`{}`".format), 0.98),
    "curly quotes": (
        on_the_last_line(lambda line: "\u201c" + re.sub("'(.*?)'", "\u2018\\1\u2019", line) + "\u201d"),
        0.98,
    ),
    "quoted in a sentence": (on_the_last_line('It stops with "{}" every time.'.format), 0.98),
    "in a sentence": (on_the_last_line("When I train it, I get {}".format), 0.97),
    "one line": (lambda log: " ".join(log.split()), 0.97),
    "cut short": (on_the_last_line(lambda line: line[:-3]), 0.9),
}


def answer(log):
    found = diagnosed(log)
    return found.signature and (found.causes[:1] or found.signature)


def examples():
    logs = [
        logs_with(example, signature)[0] for signature in KNOWN.signatures.values() for example in signature.examples
    ]
    return {log: answer(log) for log in logs}


@pytest.mark.slow
def test_the_signatures_examples_keep_their_answers():
    answers = examples()
    for way, (pasted, share) in WAYS.items():
        lost = [log for log, right in answers.items() if pasted(log) != log and answer(pasted(log)) != right]
        assert len(lost) <= (1 - share) * len(answers), (way, lost)


@pytest.mark.parametrize(
    ("pasted", "signature"),
    [
        (
            '"/env/site-packages/fastops/_C.so: undefined symbol: _ZNK2at10TensorBase8data_ptrIdEEPT_v"',
            "built-for-another-torch",
        ),
        ("I get the error of \"name 'Cubes' is not defined\".", "name-never-imported"),
        ("TypeError: init() got an unexpected keyword argument 'weights'", "torchvision-weights-argument"),
        ("NameError: name 'xrange' is not define", "python-2-code"),
        ("RuntimeError: nvrtc: error: invalid ualue for --gpu-architecture (-arch)", "torch-nvrtc"),
        (
            'OSError: [WinError 1455] Die Auslagerungsdatei ist zu klein. Error loading "torch\\lib\\a.dll" or one of its dependencies',
            "no-memory-for-a-library",
        ),
        ("OSError: [Errno 28] Auf dem Gerät ist kein Speicherplatz mehr verfügbar", "disk-full"),
    ],
)
def test_a_pasted_message_is_known_and_is_quoted_as_it_was_given(pasted, signature):
    found = diagnosed(pasted)
    assert (found.signature, found.error.text) == (signature, pasted)


@pytest.mark.parametrize(
    "log",
    [
        trace("RuntimeError: the frobnicator gave up").replace("main()", 'print("CUDA out of memory")'),
        trace("RuntimeError: the frobnicator gave up").replace("main()", '"CUDA out of memory"'),
        "WARNING: optional part skipped: 'Engine' object has no attribute 'fused'\nstep 1\nstep 2\nDone",
    ],
)
def test_source_code_and_warnings_are_not_taken_for_a_pasted_error(log):
    assert not diagnosed(log).causes


def test_a_sentence_is_known_without_its_last_word_and_a_missing_name_is_not_guessed():
    whole = "ImportError: dlopen: cannot load any more object with static TLS"
    assert diagnosed(whole[:-4]).signature == diagnosed(whole).signature is not None
    assert diagnosed("cat: a.txt: No such file or directory").signature is None
