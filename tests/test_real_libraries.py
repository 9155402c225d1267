"""The probes of DGL, detectron2 and bitsandbytes, on the real libraries."""

import pytest

from .support import real

pytestmark = pytest.mark.conda

#: Loaded before anything else, it spoils the answer of one call into each library's binary.
SABOTAGE = """
import bitsandbytes.functional, detectron2._C, dgl.ops

def spoil(module, name):
    call = getattr(module, name)
    setattr(module, name, lambda *arguments: call(*arguments) * 0)

spoil(dgl.ops, "u_dot_v")
spoil(detectron2._C, "box_iou_rotated")
spoil(bitsandbytes.functional, "dequantize_4bit")
"""


def test_they_give_the_known_answers_and_write_nothing(check, tmp_path):
    home = tmp_path / "empty home"
    home.mkdir()
    result = check(real.environment("dgl"), HOME=home)
    for route, operations in {"dgl": 3, "detectron2": 3, "bitsandbytes": 2}.items():
        assert [probe["status"] for probe in result.probes(route=route)] == ["passed"] * operations
    assert list(home.iterdir()) == []
    assert (result.code, result.errors) == (0, [])


def test_a_wrong_answer_names_the_library(check, tmp_path):
    prefix = real.mix(tmp_path / "mix", "dgl")
    (real.site(prefix) / "sitecustomize.py").write_text(SABOTAGE)
    result = check(prefix, DGLBACKEND="pytorch")
    assert sorted(result.errors) == [("extension-probe-failed", name) for name in ("bitsandbytes", "detectron2", "dgl")]
