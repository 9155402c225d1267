"""Reads whether the two shapes in a message have the same sizes in another order."""

import re

_SHAPE = re.compile(r"[\[(](\d{1,9}(?:, ?\d{1,9}){1,7})[\])]")


def permutation(message: str) -> dict[str, str]:
    """If its first two shapes differ only in order: `one_shape`, `other_shape` and the `order` that leads there."""
    shapes = [re.split(", ?", shape) for shape in _SHAPE.findall(message)[:2]]
    if len(shapes) < 2 or shapes[0] == shapes[1] or sorted(shapes[0]) != sorted(shapes[1]):
        return {}
    one, other = shapes
    found = {"one_shape": ", ".join(one), "other_shape": ", ".join(other)}
    axes = list(range(len(one)))
    # Equal sizes leave the order open. Moving a single axis is the usual change, and the last axis the usual one.
    for moved in reversed(axes):
        rest = [axis for axis in axes if axis != moved]
        for place in axes:
            order = [*rest[:place], moved, *rest[place:]]
            if [one[axis] for axis in order] == other:
                return found | {"order": ", ".join(map(str, order))}
    return found
