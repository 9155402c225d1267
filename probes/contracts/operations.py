"""Contracts for torch's operators whose GPU kernels assert on the values of their input.

The list comes from the assertions in the device code of torch 2.14's libtorch_cuda.so. Each row names their source
file. An operator that is made of others, such as take_along_dim, is checked as those. The arguments have the names in
the operator's schema.
"""

from __future__ import annotations

import math
from typing import Any, Callable

import torch

from ..plurals import count
from . import labels
from .extremes import extremes, fit
from .interface import Arguments, Call
from .problem import INTEGERS, Problem, Problems, first, is_dense

OUT_OF_RANGE = "data-index-out-of-range"
WRONG_SHAPE = "data-index-shape"
WRONG_VALUE = "data-value-out-of-range"
_MASKS = (torch.bool, torch.uint8)
#: Sums of products, and resized masks, may pass 0 or 1 by a little.
_SLIGHT = 0.01


def indices(name: str, index: Any, size: int, reason: str, from_end: bool = False) -> Problems:
    """With `from_end`, -1 is the last."""
    least = -size if from_end else 0
    if not is_dense(index) or index.dtype not in INTEGERS or fit(index, least, size - 1):
        return
    low, high = extremes(index)
    if high < size:
        advice = f"If {low} marks padding or a missing value, mask those places out first."
        place = first(name, index, index < least)
        yield Problem(OUT_OF_RANGE, f"{place}, but it must be at least {least}, as {reason}", advice=advice)
        return
    if index.dim() > 1 and labels.counts_positions(index, size):
        advice = labels.advice_to_truncate(index, size)
    elif low >= 1 and high == size:
        advice = f"{labels.span('indices', low, high)} If the indices count from 1, subtract 1."
    else:
        advice = f"{labels.span('indices', low, high)} Renumber the indices, or make room for {high + 1:,}."
    yield Problem(OUT_OF_RANGE, f"{first(name, index, index >= size)}, but {reason}", advice=advice)


def _dimension(tensor: Any, dim: int) -> tuple[int, str]:
    size = tensor.shape[dim] if tensor.dim() else 1
    return size, f"dimension {dim} of a tensor of shape {list(tensor.shape)} has size {size}"


def _has_empty_slices(tensor: Any, dim: int) -> bool:
    """No kernel is launched for those, so any index will do."""
    return not tensor.numel() and tensor.shape[dim] > 0


def _along_dim(given: Arguments, from_end: bool = False) -> Problems:
    tensor, dim = given["self"], given["dim"]
    if not _has_empty_slices(tensor, dim):
        yield from indices("index", given["index"], *_dimension(tensor, dim), from_end or tensor.is_sparse)


def _along_dim_from_end(given: Arguments) -> Problems:
    return _along_dim(given, from_end=True)


def _flat(given: Arguments) -> Problems:
    size = given["self"].numel()
    return indices("index", given["index"], size, f"the tensor has {count(size, 'value')}", from_end=True)


def _advanced(given: Arguments) -> Problems:
    tensor, dim = given["self"], 0
    selects_nothing = any(index is not None and not index.numel() for index in given["indices"])
    for index in given["indices"]:
        is_mask = index is not None and index.dtype in _MASKS
        if is_mask and index.shape != tensor.shape[dim : dim + index.dim()]:
            shapes = f"{list(index.shape)}, but it selects from {list(tensor.shape[dim : dim + index.dim()])}"
            yield Problem(WRONG_SHAPE, f"the mask has shape {shapes} of a tensor of shape {list(tensor.shape)}")
        elif not is_mask and index is not None and not selects_nothing and not _has_empty_slices(tensor, dim):
            yield from indices("index", index, *_dimension(tensor, dim), from_end=True)
        dim += index.dim() if is_mask else 1


def _masked_scatter(given: Arguments) -> Problems:
    places = int(given["mask"].expand(torch.broadcast_shapes(given["mask"].shape, given["self"].shape)).sum())
    if places > given["source"].numel():
        message = f"the mask selects {count(places, 'place')}, but source has {count(given['source'].numel(), 'value')}"
        yield Problem(WRONG_SHAPE, message)


def _unpool(given: Arguments) -> Problems:
    size = math.prod(given["output_size"])
    return indices("indices", given["indices"], size, f"an output of {given['output_size']} has {count(size, 'place')}")


def one_hot(given: Arguments) -> Problems:
    classes = given.get("num_classes", -1)
    if classes == -1:  # as many as it takes
        classes = extremes(given["tensor"])[1] + 1
    return indices("tensor", given["tensor"], classes, f"there are {count(classes, 'class')}, numbered from 0")


def _classes(given: Arguments, ignored: int) -> Problems:
    scores = given["self"]
    return labels.labels("target", given["target"], scores.shape[min(1, scores.dim() - 1)], ignored)


def _nll_loss(given: Arguments) -> Problems:
    return _classes(given, given["ignore_index"])


def _multi_margin_loss(given: Arguments) -> Problems:
    return _classes(given, ignored=0)  # it ignores none


def _embedding(given: Arguments) -> Problems:
    return labels.embedding_ids("indices", given["indices"], len(given["weight" if "weight" in given else "self"]))


def between(name: str, values: Any, least: float, most: float, advice: str) -> Problems:
    if is_dense(values) and not fit(values, least, most):
        if values.isnan().any():
            advice = "The NaN began earlier: in the input, or in weights that have diverged."
        allowed = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        place = first(name, values, ~((values >= least) & (values <= most)))
        yield Problem(WRONG_VALUE, f"{place}, but it must be {allowed}", advice=advice)


def _advice_for_targets(target: Any) -> str:
    low, high = extremes(target)
    if low >= 0 and high > 200:
        return "Divide the targets by 255 if they are an image. If 255 is a void label, mask those places out."
    if low < 0:
        return f"The targets run from {low:g} to {high:g}. Map them to 0 and 1, or mask out those that are missing."
    return f"The targets run from {low:g} to {high:g}. Map them to 0 and 1, or use cross_entropy for more classes."


def _probability_targets(target: Any, margin: float = 0) -> Problems:
    if not fit(target, -margin, 1 + margin):
        yield from between("target", target, 0, 1, _advice_for_targets(target))


def _binary_cross_entropy(given: Arguments) -> Problems:
    yield from between("input", given["self"], 0, 1, "Apply sigmoid first, or use BCEWithLogitsLoss.")
    yield from _probability_targets(given["target"])


def targets_of_logits(given: Arguments) -> Problems:
    """Nothing asserts on these. A script may mask such a target afterwards, or give it no weight."""
    target, weight = given["target"], given.get("weight")
    if given.get("reduction") == "none" or given.get("reduce") is False or fit(target, -_SLIGHT, 1 + _SLIGHT):
        return
    counted = target.nan_to_num(0)
    if weight is not None:
        counted = torch.where(weight != 0, counted, torch.zeros_like(counted))
    for problem in _probability_targets(counted, _SLIGHT):
        yield problem._replace(severity="warning" if fit(counted, -0.5, 1.5) else "error")


def _multinomial(given: Arguments) -> Problems:
    weights = given["self"]
    advice = "Give it probabilities, as from softmax, and not logits."
    problems = list(between("input", weights, 0, math.inf, advice))
    if problems or not weights.numel():
        yield from problems
    elif extremes(weights)[1] == math.inf:
        yield Problem(WRONG_VALUE, f"{first('input', weights, weights.isinf())}, but it must be finite", advice=advice)
    elif not (sums := weights.sum(dim=-1)).all():
        place = first("the sum of input", sums, sums == 0)
        yield Problem(WRONG_VALUE, f"{place}, so nothing can be drawn", advice="Leave one choice open in each row.")


def _bernoulli(given: Arguments) -> Problems:
    return between("p", given["p"], 0, 1, "Apply sigmoid first, or clamp it.")


def _not_negative(name: str, shown: str) -> Callable[[Arguments], Problems]:
    return lambda given: between(shown, given.get(name), 0, math.inf, "Correct it, or clamp it at 0.")


def _repeats(given: Arguments) -> Problems:
    yield from _not_negative("repeats", "repeats")(given)
    stated = given.get("output_size")
    if stated is not None and stated != (total := int(given["repeats"].sum())):
        yield Problem(WRONG_SHAPE, f"output_size is {stated}, but the repeats add up to {total}")


def _assertion(given: Arguments) -> Problems:
    if not given["self"].item():
        yield Problem(WRONG_VALUE, f"an assertion is false: {given.get('assert_msg', 'it has no message')}")


def _keep(given: Arguments) -> Arguments:
    """What is indexed may be huge, and only its shape matters."""
    if "index" in given and "dim" in given:
        return {"src": torch.empty(0), "index": given["index"], "dim_size": _dimension(given["self"], given["dim"])[0]}
    if isinstance(given.get("indices"), list):
        return {"index": next(index for index in given["indices"] if index is not None)}
    kept = {name: value.detach() for name, value in given.items() if is_dense(value) and name != "weight"}
    return {"input" if name == "self" else name: value for name, value in kept.items()}


def _operators(names: str, contract: Callable[[Arguments], Problems]) -> Call:
    return Call("aten", tuple(names.split()), (), contract, _keep)


OPERATIONS = (
    # IndexKernel.cu
    _operators("index.Tensor index.Tensor_out _index_put_impl_", _advanced),
    _operators("take take.out put_", _flat),
    _operators("index_fill_.int_Scalar", _along_dim_from_end),
    _operators("index_copy index_copy_ index_copy.out", _along_dim),
    _operators("masked_scatter_", _masked_scatter),
    # Indexing.cu
    _operators("index_select index_select.out index_add index_add_ index_add.out", _along_dim),
    _operators("index_reduce index_reduce_ index_reduce.out", _along_dim),
    # ScatterGatherKernel.cu and IndexKernelUtils.cu
    _operators("gather gather.out scatter_add scatter_add_ scatter_add.out", _along_dim),
    _operators("scatter.src scatter.value scatter.reduce scatter.value_reduce", _along_dim),
    _operators("scatter_.src scatter_.value scatter_.reduce scatter_.value_reduce", _along_dim),
    _operators("scatter.src_out scatter.value_out scatter.reduce_out scatter.value_reduce_out", _along_dim),
    _operators("scatter_reduce.two scatter_reduce_.two scatter_reduce.two_out", _along_dim),
    # Embedding.cu and EmbeddingBag.cu
    _operators("embedding embedding_renorm_ _embedding_bag _embedding_bag_forward_only", _embedding),
    # Loss.cu, NLLLoss2d.cu and MultiMarginLoss.cu
    _operators("nll_loss_forward nll_loss2d_forward", _nll_loss),
    _operators("binary_cross_entropy", _binary_cross_entropy),
    _operators("multi_margin_loss", _multi_margin_loss),
    # MultinomialKernel.cu, Distributions.cu and DistributionTemplates.h
    _operators("multinomial multinomial.out", _multinomial),
    _operators("bernoulli_.Tensor", _bernoulli),
    _operators("poisson", _not_negative("self", "input")),
    # MaxUnpooling.cu, Repeat.cu, SegmentReduce.cu and TensorCompare.cu
    _operators("max_unpool2d max_unpool3d", _unpool),
    _operators("repeat_interleave.Tensor", _repeats),
    _operators("segment_reduce", _not_negative("lengths", "lengths")),
    _operators("_assert_async _assert_async.msg", _assertion),
)
