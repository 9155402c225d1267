"""GPU names, for --target. Sources: developer.nvidia.com/cuda-gpus and /cuda-legacy-gpus."""

import functools
import re

from ..model.errors import UsageError
from ..model.units import listing

_CARDS = {
    37: "K80",
    50: "GTX 750, GTX 750 Ti",
    52: "M40, M60, GTX 950, GTX 960, GTX 970, GTX 980",
    53: "Jetson Nano",
    60: "P100",
    61: "P4, P40, GTX 1050, GTX 1060, GTX 1070, GTX 1080, TITAN Xp",
    62: "Jetson TX2",
    70: "V100, V100S, TITAN V, Quadro GV100",
    72: "Jetson Xavier",
    75: "T4, GTX 1650, GTX 1660, RTX 2060, RTX 2070, RTX 2080, TITAN RTX, Quadro RTX 4000, Quadro RTX 5000, "
    "Quadro RTX 6000, Quadro RTX 8000",
    80: "A100, A30, A800",
    86: "A2, A10, A10G, A16, A40, RTX A2000, RTX A4000, RTX A4500, RTX A5000, RTX A6000, RTX 3050, RTX 3060, "
    "RTX 3070, RTX 3080, RTX 3090",
    87: "Jetson AGX Orin, Jetson Orin NX, Jetson Orin Nano",
    89: "L4, L20, L40, L40S, RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090, RTX 2000 Ada, RTX 4000 Ada, "
    "RTX 4500 Ada, RTX 5000 Ada, RTX 6000 Ada",
    90: "H100, H200, GH200, H800, H20",
    100: "B200, GB200",
    103: "B300, GB300",
    110: "Jetson Thor",
    120: "RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX 5090, RTX PRO 2000, RTX PRO 4000, RTX PRO 4500, "
    "RTX PRO 5000, RTX PRO 6000",
    121: "GB10, DGX Spark",
}
CARDS = {name: sm for sm, names in _CARDS.items() for name in names.split(", ")}


def capability(sm: int) -> str:
    return f"{sm // 10}.{sm % 10}"


@functools.cache
def _words(name: str) -> frozenset[str]:
    spaced = re.sub(r"(rtx|gtx|pro(?=\d)|(?<=\d)(?:ti|ada|super))", r" \1 ", name.lower())
    return frozenset(re.findall(r"[a-z0-9]+", spaced)) - {"nvidia", "geforce", "tesla"}


def named_in(text: str) -> list[str]:
    """The cards whose every word is in the text, without those that a longer name there includes."""
    words = _words(text)
    within = [name for name in CARDS if _words(name) <= words]
    return [name for name in within if not any(_words(name) < _words(other) for other in within)]


def resolve(target: str) -> tuple[str, int]:
    """(label, sm) for a card's name, also as nvidia-smi prints it, or a capability: 9.0, sm_90 or 90."""
    number = re.fullmatch(r"(?:sm_?|compute_)?([3-9]|[12]\d)\.?(\d)a?", target.strip().lower())
    if number:
        sm = int(number[1] + number[2])
        return f"sm_{sm}", sm
    words = _words(target)
    # The very name; else the cards that have every word ("6000"); else those that the words go beyond ("A100-80GB").
    matches = [name for name in CARDS if words == _words(name)]
    matches = matches or [name for name in CARDS if words and words <= _words(name)]
    if not matches:
        matches = named_in(target)
    if not matches:
        raise UsageError(f"no GPU is known as {target!r}; give its compute capability, such as 9.0")
    if len({CARDS[name] for name in matches}) > 1:
        candidates = [f"{name} ({capability(CARDS[name])})" for name in matches]
        raise UsageError(f"{target!r} fits several GPUs: {listing(candidates, 12)}")
    return min(matches, key=len), CARDS[matches[0]]
