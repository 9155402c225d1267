"""What `run` watches of torch: the labels of a loss, and the ids of an embedding."""

from __future__ import annotations

from ...contracts.api import Arguments, Call, Problems, Watch, labels


def _loss(given: Arguments) -> Problems:
    scores = given["input"]
    class_axis = 1 if scores.dim() > 1 else 0
    ignored = given.get("ignore_index", labels.IGNORED)
    return labels.labels("target", given["target"], scores.shape[class_axis], ignored)


def _keep_loss(given: Arguments) -> Arguments:
    ignored = given.get("ignore_index", labels.IGNORED)
    return {"logits": given["input"].detach(), "target": given["target"], "ignore_index": ignored}


def _embedding(given: Arguments) -> Problems:
    return labels.embedding_ids("input", given["input"], len(given["weight"]))


def _keep_embedding(given: Arguments) -> Arguments:
    return {"input": given["input"], "num_embeddings": len(given["weight"])}


_LOSS_PARAMETERS = ("input", "target", "weight", "size_average", "ignore_index")

WATCH = Watch(
    calls=(
        Call("torch.nn.functional", ("cross_entropy", "nll_loss"), _LOSS_PARAMETERS, _loss, _keep_loss),
        Call("torch.nn.functional", ("embedding", "embedding_bag"), ("input", "weight"), _embedding, _keep_embedding),
    )
)
