"""What `run` watches of torch's functions. contracts/operations.py has the operators that they are made of."""

from __future__ import annotations

from ...contracts.api import Arguments, Call, Problems, Watch, calls, labels


def _keep_loss(given: Arguments) -> Arguments:
    """Of the scores only the shape matters, and a language model's take gigabytes."""
    scores = given["input"]
    classes = scores.shape[1 if scores.dim() > 1 else 0]
    ignored = given.get("ignore_index", labels.IGNORED)
    return {"target": given["target"], "num_classes": classes, "ignore_index": ignored}


def _loss(given: Arguments) -> Problems:
    kept = _keep_loss(given)
    return labels.labels("target", kept["target"], kept["num_classes"], kept["ignore_index"])


def _embedding(given: Arguments) -> Problems:
    return labels.embedding_ids("input", given["input"], len(given["weight"]))


def _keep_embedding(given: Arguments) -> Arguments:
    return {"input": given["input"], "num_embeddings": len(given["weight"])}


def _keep_target(given: Arguments) -> Arguments:
    return {"target": given["target"].detach()}


_F = "torch.nn.functional"
_BCE_PARAMETERS = ("input", "target", "weight", "size_average", "reduce", "reduction")
_LOSS_PARAMETERS = ("input", "target", "weight", "size_average", "ignore_index")

WATCH = Watch(
    calls=(
        Call(_F, ("cross_entropy", "nll_loss"), _LOSS_PARAMETERS, _loss, _keep_loss, raises_on_cpu=True),
        Call(_F, ("embedding", "embedding_bag"), ("input", "weight"), _embedding, _keep_embedding, raises_on_cpu=True),
        Call(_F, ("one_hot",), ("tensor", "num_classes"), calls.one_hot, raises_on_cpu=True),
        Call(_F, ("binary_cross_entropy_with_logits",), _BCE_PARAMETERS, calls.targets_of_logits, _keep_target),
    )
)
