"""What `run` says of each kind of fault, through `envdoctor.watch()` in this process."""

import contextlib
import math
import os
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn, tensor
from torch_geometric import nn as gnn
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.sampler import NeighborSampler

import envdoctor
from envdoctor.inputs import run_audit
from envdoctor.probes.contracts.operations import OPERATIONS
from envdoctor.probes.watch import losses, operators, tracing

INDEX, SHAPE, VALUE = "data-index-out-of-range", "data-index-shape", "data-value-out-of-range"
LABEL, EMBEDDING, EDGE = "data-label-out-of-range", "data-embedding-out-of-range", "data-edge-out-of-range"
NOT_FINITE = "data-loss-not-finite"
INFINITE = torch.full([4, 3], math.inf)


@pytest.fixture(autouse=True)
def _no_check(monkeypatch):
    monkeypatch.setattr(run_audit, "quick_check", lambda python, lost: (None, None))
    torch.manual_seed(0)


def watched(function, *args, **options):
    """The findings, each as its id and all its words."""
    with contextlib.suppress(RuntimeError, IndexError, ValueError), envdoctor.watch(**options) as watch:
        function(*args)
    return [(each.id, " ".join([each.summary, *each.evidence, each.fix])) for each in watch.report.findings]


def assert_named(found, kind, *words):
    assert [each for each, _ in found] == [kind], found
    for word in words:
        assert word in found[0][1]


def x():
    return torch.ones(4, 3)


def model_with(body):
    return type("Net", (nn.Linear,), {"forward": lambda self, x: body(nn.Linear.forward(self, x))})(3, 3)


#: The id, the call, an invalid and a valid argument, and what is said.
ROWS = [
    (INDEX, lambda n: x()[tensor([0, n])], 4, -4, "index[1] is 4, but dimension 0 of a tensor of shape [4, 3] has size 4"),
    (INDEX, lambda n: x()[:, tensor([n])], -4, -3, "index[0] is -4, but it must be at least -3"),
    (INDEX, lambda n: x().__setitem__(tensor([n]), 0), 9, 3, "an assignment by index"),
    (INDEX, lambda n: x().gather(1, tensor([[n]])), -1, 2, "If -1 marks padding"),
    (INDEX, lambda n: x().take_along_dim(tensor([[n]]), 1).take(tensor([n])), 4, 0, "is 4"),
    (INDEX, lambda n: x().index_select(1, tensor([1, 2, n])), 3, 0, "subtract 1"),
    (INDEX, lambda n: x().index_add(0, tensor([n]), x()[:1]), 4, 3, "torch.index_add"),
    (INDEX, lambda n: x().index_copy_(0, tensor([n]), x()[:1]), 4, 3, "torch.index_copy_"),
    (INDEX, lambda n: x().index_fill(0, tensor([n]), 0), 4, -1, "torch.index_fill_"),
    (INDEX, lambda n: x().index_reduce_(0, tensor([n]), x()[:1], "amax"), 4, 3, "torch.index_reduce_"),
    (INDEX, lambda n: x().scatter(1, tensor([[n]]), 1.0), 3, 2, "torch.scatter"),
    (INDEX, lambda n: x().scatter_add_(1, tensor([[n]]), x()), 3, 2, "torch.scatter_add_"),
    (INDEX, lambda n: x().scatter_reduce(1, tensor([[n]]), x(), "amax"), 3, 2, "torch.scatter_reduce"),
    (INDEX, lambda n: x().put_(tensor([n]), tensor([1.0])), 12, -12, "the tensor has 12 values"),
    (INDEX, lambda n: F.one_hot(tensor([0, n]), 3), 3, 2, "there are 3 classes"),
    (INDEX, lambda n: F.max_unpool2d(torch.ones(1, 1, 1), tensor([[[n]]]), 2), 4, 3, "has 4 places"),
    (INDEX, lambda n: torch.ones(4, n)[tensor([9])], 1, 0, "index[0] is 9"),
    (INDEX, lambda n: x()[tensor([9]), torch.arange(n)], 1, 0, "size 4"),
    (INDEX, lambda t: t.index_select(0, tensor([-1])), x(), x().to_sparse(), "must be at least 0"),
    (SHAPE, lambda n: x()[torch.ones(n, dtype=torch.bool)], 5, 4, "the mask has shape [5]"),
    (SHAPE, lambda n: x().masked_scatter(x() > 0, torch.ones(n)), 11, 12, "selects 12 places"),
    (VALUE, lambda n: F.binary_cross_entropy(tensor([n]), tensor([1.0])), 1.5, 1.0, "sigmoid"),
    (VALUE, lambda n: F.binary_cross_entropy(tensor([0.5]), tensor([n])), 2.0, 0.3, "target[0] is 2"),
    (VALUE, lambda n: nn.BCEWithLogitsLoss()(tensor([0.5]), tensor([n])), 255.0, 1.001, "Divide the targets by 255"),
    (VALUE, lambda r: F.binary_cross_entropy_with_logits(x(), -x(), reduction=r), "mean", "none", "is -1"),
    (VALUE, lambda n: torch.multinomial(tensor([n, 1.0]), 1), math.nan, 0.0, "input[0] is nan"),
    (VALUE, lambda n: torch.multinomial(tensor([[1.0, 1], [0, n]]), 1), 0.0, 0.1, "nothing can be drawn"),
    (VALUE, lambda n: torch.bernoulli(tensor([n])), 1.5, 1.0, "p[0] is 1.5"),
    (VALUE, lambda n: torch.poisson(tensor([n])), -1.0, 0.0, "at least 0"),
    (VALUE, lambda n: torch.repeat_interleave(tensor([n, 2])), -1, 0, "repeats[0] is -1"),
    (VALUE, lambda n: torch._assert_async(tensor(n), "a message"), False, True, "a message"),
    (LABEL, lambda n: F.cross_entropy(x(), tensor([1, 2, n, 1])), 3, -100, "Subtract 1 if none in the data set is 0"),
    (LABEL, lambda n: F.cross_entropy(torch.ones(12, 3), tensor([1, 2, n] * 4)), 3, 0, "seem to count from 1"),
    (LABEL, lambda n: F.cross_entropy(x(), tensor([0, 2, n, 1])), 255, 0, "ignore_index=255"),
    (LABEL, lambda n: F.nll_loss(x(), tensor([0, 2, n, 1])), -1, 0, "ignore_index=-1"),
    (LABEL, lambda n: F.multi_margin_loss(x(), tensor([0, 2, n, 1])), 7, 0, "8 outputs"),
    (EMBEDDING, lambda n: nn.Embedding(8, 2)(torch.arange(n)), 10, 8, "Truncate it to 8"),
    (EMBEDDING, lambda n: nn.EmbeddingBag(8, 2)(tensor([[0, n]])), 9, 7, "at least 10 rows"),
    (NOT_FINITE, lambda n: nn.CTCLoss()(x().requires_grad_(), tensor([1] * n), [4], [n]).backward(), 3, 2, "no way to align"),
    (NOT_FINITE, lambda n: model_with(lambda y: (y * 0 + n).log())(x()).sum().backward(), -1, 1, "began in log"),
]  # fmt: skip


@pytest.fixture(params=["cpu", "gpu"])
def device(request, monkeypatch):
    """On the pretended GPU, only our own code takes tensors for a GPU's."""
    if request.param == "gpu":
        is_ours = property(lambda _: "probes" in sys._getframe(1).f_globals["__name__"])
        monkeypatch.setattr(torch.Tensor, "is_cuda", is_ours, raising=False)
        monkeypatch.setattr(tracing, "_is_capturing", lambda: False)
    return request.param


@pytest.mark.parametrize(("kind", "call", "invalid", "valid", "words"), ROWS, ids=[row[-1] for row in ROWS])
def test_it_is_named_and_its_look_alike_is_not(device, kind, call, invalid, valid, words):
    assert_named(watched(call, invalid), kind, words, "test_run_contracts.py")
    assert watched(call, valid) == []


def test_every_listed_operator_is_one_of_torchs():
    for name in (name for call in OPERATIONS for name in call.functions):
        packet, _, overload = name.partition(".")
        assert (overload or "default") in getattr(torch.ops.aten, packet).overloads(), name


def test_a_caught_error_is_the_scripts_own_on_the_cpu_and_never_launched_on_a_gpu(device):
    caught = []

    def script():
        for call in (lambda: x()[tensor([9])], lambda: nn.Embedding(1, 1)(tensor([1])), lambda: gnn.SAGEConv(3, 3)(x(), tensor([[9], [0]]))):  # fmt: skip
            try:
                call()
            except IndexError as error:
                caught.append(error)

    found = watched(script)
    assert ([kind for kind, _ in found], len(caught)) == (([], 3) if device == "cpu" else ([INDEX], 0))


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_indices_that_were_rewritten_unseen_are_read_again(device):
    def script():
        index = tensor([3])
        x()[index]
        index.data.zero_()  # as an extension or a broadcast writes, with no new version
        x()[:1][index]

    assert watched(script) == []


@pytest.mark.parametrize(
    ("text", "is_raised"), [("CUDA error: no kernel image is available", True), ("CUDA error: out of memory", False)]
)
def test_an_earlier_launchs_error_that_surfaces_in_a_check_reaches_the_script(monkeypatch, text, is_raised):
    def fail(value):
        raise RuntimeError(text)

    monkeypatch.setattr(losses, "_check_loss", fail)
    found = watched(train, nn.Linear(3, 3), x())
    assert ("script-failed" in dict(found)) == is_raised


def test_the_saved_input_holds_the_labels_and_no_more():
    labels = torch.full([100_000], 7)
    assert_named(watched(F.cross_entropy, torch.ones(9000, 3), labels[:9000]), LABEL, "envdoctor data")
    assert os.path.getsize("envdoctor-input.pt") < 80_000


def test_a_script_that_has_caught_many_errors_still_gets_its_input_saved():
    def script():
        for _ in range(30):
            with contextlib.suppress(IndexError):
                x()[tensor([4])]
        nn.BCEWithLogitsLoss()(x(), 9 * x())

    assert_named(watched(script), VALUE, "the input is saved")


def train(model, inputs, loss=lambda y: y.sum(), steps=1):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(model(inputs)).backward()
        optimizer.step()


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda y, labels: y.gather(1, labels.unsqueeze(1)), INDEX, "labels[1] is 3, but dimension 1 has size 3"),
        (lambda y, labels: y[tensor([7])], INDEX, "an index is 7, but dimension 0 has size 4"),
        (lambda y, labels: y.index_select(1, labels), INDEX, "y has shape [4, 3], and labels runs from 0 to 3"),
        (lambda y, labels: y[labels > 0], SHAPE, "the shape of the mask [2]"),
    ],
)
def test_late_in_a_run_on_the_cpu_torchs_own_exception_is_read(monkeypatch, call, kind, words):
    def script():
        train(nn.Linear(3, 3), x(), lambda y: y[tensor([0])].sum())
        assert operators._bypasses
        model_with(lambda y: call(y, tensor([0, 3])))(x())

    monkeypatch.setattr(operators, "_CALLS_BEFORE_BYPASS", 0)
    assert_named(watched(script), kind, words, "test_run_contracts.py", "in Net(")


def with_nan():
    return x().index_put((tensor(2), tensor(1)), tensor(math.nan))


def attention(rows):
    return model_with(lambda y: y.masked_fill(torch.arange(3) >= rows, -math.inf).softmax(1))


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (lambda: train(nn.Linear(3, 3), with_nan()), ["at step 1: input[2, 1] is nan"]),
        (lambda: train(nn.Sequential(attention(2), model_with(lambda y: y / 0 * 0)), x()), ["began in div", "Sequential.1"]),
        (lambda: train(model_with(lambda y: y * INFINITE - INFINITE), x()), ["outside the arguments", "tensor[0, 0] is inf"]),
        (lambda: train(attention(0), x()), ["began in softmax", "masked in full"]),
        (lambda: train(attention(2), x(), lambda y: (y - 2).sqrt().sum()), ["began in sqrt"]),
        (lambda: train(nn.Linear(3, 3), x(), lambda y: y[:0].mean()), ["began in mean"]),
        (lambda: train(nn.Linear(3, 3), x(), lambda y: F.mse_loss(y, with_nan())), ["target[2, 1] is nan"]),
        (lambda: train(nn.Linear(3, 3), x(), lambda y: F.cross_entropy(y, torch.full([4], -100))), ["every label"]),
        (lambda: train(nn.Linear(3, 3), x(), lambda y: (y * 0).sqrt().sum(), 2), ["step 2", "Linear.weight", "sqrt"]),
        (lambda: train(nn.Linear(3, 3), x() * 99, lambda y: F.mse_loss(y, x()), 50), ["learning rate"]),
        (lambda: model_with(lambda y: torch.distributions.Normal((y - 9).log(), 1))(x()), ["failed on a NaN", "began in log"]),
        (lambda: F.binary_cross_entropy(nn.Linear(3, 3)(with_nan()).sigmoid(), x()), ["failed on a NaN", "input[2, 1]"]),
        (lambda: nn.Linear(3, 3)(x()).backward(with_nan()), ["given to backward at step 1", "gradient[2, 1] is nan"]),
        (lambda: torch.autograd.backward([nn.Linear(3, 3)(x()).sum()], grad_tensors=[tensor(math.inf)]), ["gradient is inf"]),
        (lambda: nn.Linear(3, 3)(with_nan()).backward(x()), ["the loss is nan at step 1: input[2, 1] is nan"]),
        (lambda: F.mse_loss(nn.Linear(3, 3)(with_nan()), x()), ["the loss is nan: input[2, 1] is nan"]),
    ],
)  # fmt: skip
def test_where_a_nan_began(script, words):
    assert_named(watched(script), NOT_FINITE, *words)


def scaled(inputs, steps):
    model, scaler = nn.Linear(3, 3), torch.amp.GradScaler("cpu")
    for step in range(steps):
        scaler.scale((model(inputs) * (1e30 if step < steps - 1 else 1)).half().float().sum()).backward()


def scales_two_losses():
    model, scaler = nn.Linear(3, 3), torch.amp.GradScaler("cpu")
    for loss in scaler.scale([model(x()).sum(), (model(x()) * 1e30).half().float().sum()]):
        loss.backward()


def skips_a_nan():
    model = nn.Linear(3, 3)
    for inputs in (with_nan(), x()):
        if (loss := F.mse_loss(model(inputs), x())).isfinite():
            loss.backward()


@pytest.mark.parametrize(
    "script",
    [
        lambda: train(attention(2), x()),
        lambda: train(nn.Linear(3, 3), x(), lambda y: F.mse_loss(y, with_nan(), reduction="none")[:2].mean()),
        lambda: (nn.Linear(3, 3)(x()) + with_nan()).backward(with_nan().nan_to_num(0)),
        lambda: nn.Linear(3, 3)(x()).half().backward(INFINITE.half()),
        lambda: scaled(x(), 5),
        scales_two_losses,
        skips_a_nan,
    ],
)
def test_masks_missing_targets_and_overflows_are_healthy(script):
    assert watched(script) == []


def test_a_scaler_does_not_hide_a_nan_for_ever():
    assert_named(watched(scaled, x(), 40), NOT_FINITE, "step 30")
    assert_named(watched(scaled, with_nan(), 2), NOT_FINITE, "input[2, 1]")


@pytest.mark.parametrize("workers", [0, 2])
def test_the_item_has_its_number_in_the_whole_data_set(workers):
    labels = torch.zeros(64, dtype=torch.long).index_fill(0, tensor([37]), 5)
    subset = torch.utils.data.Subset(torch.utils.data.TensorDataset(torch.ones(64, 3), labels), range(20, 60))

    def script():
        for scores, target in torch.utils.data.DataLoader(subset, 8, shuffle=True, num_workers=workers):
            F.cross_entropy(scores, target.clone())

    assert_named(watched(script), LABEL, "item 37 of the data set: target[")


def test_an_input_that_is_longer_than_the_sliced_positions():
    class Embeddings(nn.Module):
        def __init__(self, name):
            super().__init__()
            self.add_module(name, nn.Embedding(3, 3))

        def forward(self, tokens):
            return tokens + next(self.parameters())[: len(tokens)]

    assert_named(watched(Embeddings("position_embeddings"), x()), EMBEDDING, "4 positions", "Truncate the input to 3")
    assert_named(watched(Embeddings("speakers"), x()), "script-failed", "must match")


def ring(nodes):
    return torch.stack([torch.arange(nodes), torch.arange(nodes).roll(1)])


def test_graphs_get_advice_from_their_values():
    pair = Data(x_s=x(), x_t=x()[:2], edge_index=tensor([[3], [1]]), num_nodes=4)

    def wrong_inc():
        batch = Batch.from_data_list([pair, pair])
        gnn.SAGEConv(3, 3)((batch.x_s, batch.x_t), batch.edge_index)

    def wrong_count():
        batch = Batch.from_data_list([Data(x=x(), edge_index=ring(3), num_nodes=3) for _ in range(2)])
        gnn.SAGEConv(3, 3)(batch.x, batch.edge_index)

    assert_named(watched(wrong_count), "data-num-nodes", "num_nodes is 3, but x has 4 rows")
    assert_named(watched(wrong_inc), EDGE, "__inc__")
    assert_named(watched(gnn.SAGEConv(3, 3), (x()[:2], x()), tensor([[3], [1]])), EDGE, "flip(0)")
    assert_named(watched(gnn.GCN(3, 3, 2), x(), ring(4) + 1), EDGE, "Subtract 1", "GCN.convs.0")
    assert_named(watched(gnn.GCN2Conv(3, 0.1), x(), x(), tensor([[0], [4]])), EDGE, "has 4 nodes")
    assert_named(watched(NeighborSampler, Data(x=x(), edge_index=ring(4) + 1), [1]), EDGE, "subtract 1")
    assert_named(watched(gnn.GCNConv(3, 3), x(), ring(4), -2 * torch.ones(4)), VALUE, "degree of node 0")
    assert watched(gnn.GCNConv(3, 3), x(), ring(4), -0.5 * torch.ones(4)) == []
    assert_named(watched(gnn.RGCNConv(3, 3, 3), x(), ring(4), torch.arange(4)), INDEX, "3 relations")
    assert_named(watched(gnn.global_add_pool, x(), torch.zeros(6, dtype=torch.long)), SHAPE, "src has 4 rows")


@pytest.mark.filterwarnings("ignore:There exist node types")
@pytest.mark.parametrize("kind", [("user", "buys", "item"), ("item", "like", "item")])
def test_an_edge_of_a_typed_batch_that_reaches_into_the_next_graph(kind):
    def script(last):
        graphs = [HeteroData(user={"x": x()}, item={"x": x()[:2]}) for _ in range(2)]
        graphs[0][kind].edge_index, graphs[1][kind].edge_index = tensor([[1], [last]]), tensor([[0], [0]])
        batch = Batch.from_data_list(graphs)
        gnn.HeteroConv({kind: gnn.SAGEConv(3, 3)})(batch.x_dict, batch.edge_index_dict)

    assert_named(watched(script, 2), EDGE, "graph 0: edge_index[1, 0] is 2")
    assert watched(script, 1) == []


def test_edges_that_were_changed_in_place_are_checked_again():
    class Layer(nn.Module):
        def forward(self, x, edge_index):
            return x[edge_index]

    def script():
        layer, edges = Layer(), ring(4)
        layer(x(), edges)
        edges[1, 0] = 4
        layer(x(), edges)

    assert_named(watched(script), EDGE, "edge_index[1, 0] is 4", "envdoctor data")


def test_a_guess_from_a_name_never_stops_a_script():
    class Holder(nn.Module):
        def __init__(self):
            super().__init__()
            self.nodes = nn.Parameter(torch.ones(50, 3))

        def forward(self, query, edge_index):
            return self.nodes[edge_index] @ query.t()

    class Unused(nn.Module):
        def forward(self, x, edge_index=None, gt_boxes=None):
            ended.append(True)

    ended = []
    assert watched(Holder(), x(), ring(50)) == []
    assert watched(Unused(), x(), None, torch.randn(2, 5, 8)) == []
    assert_named(watched(Unused(), x(), ring(50)), EDGE)
    assert len(ended) == 2


def test_an_ignored_finding_is_gone_past_and_listed():
    with envdoctor.watch(ignore=NOT_FINITE) as watch:
        train(nn.Linear(3, 3), with_nan(), steps=3)
    assert (watch.report.verdict, [each.id for each in watch.report.ignored]) == ("pass", [NOT_FINITE])
    with pytest.raises(ValueError, match="did you mean"):
        envdoctor.watch(ignore="data-loss-not-finit")


def test_nothing_is_watched_after_the_block():
    watched(train, nn.Linear(3, 3), with_nan())
    model = nn.Linear(3, 3)
    train(model, with_nan())
    assert model.weight.isnan().any() and not torch._C._dispatch_has_kernel_for_dispatch_key(
        "aten::gather", "BackendSelect"
    )


def test_the_search_for_a_nan_leaves_the_models_statistics_alone():
    model = nn.Sequential(nn.BatchNorm1d(3), model_with(lambda y: (y * 0 - 1).log()))
    assert_named(watched(lambda: model(x()).sum().backward()), NOT_FINITE, "began in log")
    assert (model[0].num_batches_tracked, model[0].running_mean.tolist()) == (1, pytest.approx([0.1] * 3))


def test_data_is_suggested_only_for_a_saved_input_that_it_can_judge():
    assert_named(watched(lambda: x()[tensor([4])]), INDEX, 'saved: torch.load("envdoctor-input.pt")')
    assert_named(watched(nn.Embedding(2, 2), tensor([2])), EMBEDDING, "saved: envdoctor data envdoctor-input-2.pt")
