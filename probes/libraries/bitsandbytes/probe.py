"""bitsandbytes: the 8-bit blocks that its optimizers keep their state in, and the NF4 weights of QLoRA."""

from __future__ import annotations

from bitsandbytes import functional

from ...api import Case, Op, Probe, Tensors, floats, ints

# Evenly spaced levels and scales that are powers of two, so that nothing is rounded. Each block holds the top level, 1.
# The lowest level is left out, because some versions overwrite it with -1.
_LEVELS = [(code - 127) / 128 for code in range(256)]
_CODES = [255, *range(255, 0, -1)]
_SCALES = [4, 0.5]
_VALUES = floats(scale * _LEVELS[code] for scale in _SCALES for code in _CODES)
BLOCKWISE = Op(
    Case(
        "two blocks",
        {"values": _VALUES, "levels": floats(_LEVELS)},
        {},
        {"codes": ints(_CODES + _CODES), "scales": floats(_SCALES), "restored": _VALUES},
    )
)

#: Values, each with the nearest of the sixteen levels of NF4. The tolerance covers the digits left off here.
_NEAREST = {1: 1, -1: -1, 0: 0, 0.45: 0.4407098, -0.5: -0.5250731, 0.7: 0.7229568, -0.2: -0.1847734, 0.1: 0.0795803}
NF4 = Op(
    Case(
        "two blocks",
        {"values": floats(scale * value for scale in _SCALES for value in list(_NEAREST) * 8)},
        {},
        {"restored": floats(scale * level for scale in _SCALES for level in list(_NEAREST.values()) * 8)},
        absolute=1e-5,
    )
)


def blockwise(case: Case, given: Tensors) -> Tensors:
    codes, state = functional.quantize_blockwise(given["values"], code=given["levels"], blocksize=len(_CODES))
    return {"codes": codes, "scales": state.absmax, "restored": functional.dequantize_blockwise(codes, state)}


def nf4(case: Case, given: Tensors) -> Tensors:
    packed, state = functional.quantize_4bit(given["values"].view(2, 64), blocksize=64, quant_type="nf4")
    return {"restored": functional.dequantize_4bit(packed, state)}


PROBES = {"quantize_8bit": Probe(BLOCKWISE, blockwise), "quantize_nf4": Probe(NF4, nf4)}
