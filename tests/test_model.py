"""The helpers that the model's classes rest on."""

from dataclasses import FrozenInstanceError, dataclass, replace

import pytest

from envdoctor.model.frozen import frozen
from envdoctor.model.graphs import reachable


def point(decorator):
    @decorator
    class Point:
        x: int
        names: tuple[str, ...] = ("a",)

    return Point


def test_a_frozen_class_behaves_as_a_frozen_dataclass():
    ours, standard = point(frozen), point(dataclass(frozen=True))
    assert repr(ours(1)) == repr(standard(1))
    assert len({ours(1), ours(names=("a",), x=1), replace(ours(2), x=1)}) == 1
    assert ours(1) not in (ours(2), standard(1), point(frozen)(1), None)
    with pytest.raises(FrozenInstanceError):
        ours(1).x = 2


def test_links_are_followed_once_each_and_the_nearest_first():
    links = {"a": "bc", "b": "da", "c": "d", "d": "", "e": "a"}
    assert reachable("aa", links.get) == ["a", "b", "c", "d"]
