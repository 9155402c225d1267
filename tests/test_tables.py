"""The tables of GPUs and drivers."""

import pytest

from envdoctor.model.errors import UsageError
from envdoctor.tables import cuda, gpus


@pytest.mark.parametrize(
    ("name", "sm"),
    [
        ("h100", 90),
        ("A10", 86),
        ("a100", 80),
        ("NVIDIA A100-SXM4-80GB", 80),
        ("rtx4090", 89),
        ("3090", 86),
        ("GeForce RTX 3080 Ti", 86),
        ("l4", 89),
        ("RTX 6000 Ada", 89),
        ("a6000", 86),
        ("8.6", 86),
        ("sm_120", 120),
        ("12.0", 120),
        ("Tesla V100-PCIE-32GB", 70),
    ],
)
def test_target_names(name, sm):
    assert gpus.resolve(name)[1] == sm


def test_an_ambiguous_or_unknown_target():
    with pytest.raises(UsageError, match=r"Quadro RTX 6000 \(7.5\), RTX 6000 Ada \(8.9\) and RTX PRO 6000 \(12.0\)"):
        gpus.resolve("rtx 6000")
    with pytest.raises(UsageError, match="compute capability"):
        gpus.resolve("mi300")


def test_the_cuda_version_of_a_driver():
    assert [cuda.cuda_of_driver(driver) for driver in ("535.104.05", "565.1", "570.124", "700")] == [
        (12, 2),
        (12, 6),
        (12, 8),
        None,
    ]


def test_the_last_driver_for_each_generation():
    assert [cuda.last_branch(sm) for sm in (35, 37, 50, 70, 75)] == [470, 470, 580, 580, None]
