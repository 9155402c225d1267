"""Valid training of many kinds. Under `envdoctor run` it must print exactly what it prints under python."""

import copy
import pickle
import sys
import warnings

import torch
import torch.nn.functional as F
from torch_geometric import nn as gnn
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import DataLoader
from torch_geometric.utils import dropout_edge, to_dense_batch

warnings.simplefilter("ignore")
torch.manual_seed(0)


def edges(sources, targets, count=12):
    return torch.stack([torch.randint(sources, (count,)), torch.randint(targets, (count,))])


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.head = gnn.GCNConv(4, 8), gnn.GATConv(8, 8), torch.nn.Linear(8, 3)

    def forward(self, x, edge_index, batch):
        x = self.second(self.first(x, edge_index=edge_index).relu(), dropout_edge(edge_index, 0.2)[0])
        return self.head(gnn.global_mean_pool(x, batch))


def train(model, steps):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for step in steps:
        optimizer.zero_grad()
        loss = step()
        loss.backward()
        optimizer.step()
    print(type(model).__name__, f"{loss.item():.6f}")


net = Net()
graphs = [
    Data(x=torch.randn(n, 4), edge_index=edges(n, n), y=torch.tensor([n % 3 if n != 5 else -100])) for n in range(3, 15)
]
loader = DataLoader(graphs, batch_size=4, shuffle=True, num_workers=1)
train(net, (lambda b=b: F.cross_entropy(net(b.x, b.edge_index, b.batch), b.y) for b in loader))
batch = next(iter(loader))
batch.edge_index = batch.edge_index.flip(1)
print(net(batch.x, batch.edge_index, batch.batch).shape, to_dense_batch(batch.x, batch.batch)[0].shape)

users, items, links = torch.randn(3, 4), torch.randn(9, 4), edges(3, 9)
sage = gnn.SAGEConv((4, 4), 2)
train(sage, [lambda: sage((users, items), links).sum(), lambda: sage((users, None), links, size=(3, 9)).sum()])
print(gnn.GCNConv(4, 2)(torch.ones(2, 9, 4), edges(9, 9)).shape)


class Pairs(gnn.MessagePassing):
    def forward(self, x, y, edge_index):
        return self.propagate(edge_index, x=(x, y))


print(Pairs()(users, items, links).shape, gnn.PointNetConv(add_self_loops=False)(users, (users, items), links).shape)
batch = next(iter(loader))
batch.edge_index = torch.arange(batch.num_edges).expand(2, -1) % batch.num_nodes  # as many edges, drawn anew
print(net(batch.x, batch.edge_index, batch.batch).shape, torch.jit.script(gnn.GCNConv(4, 2))(items, edges(9, 9)).shape)

data = HeteroData(user={"x": users}, item={"x": items})
data["user", "buys", "item"].edge_index, data["item", "bought", "user"].edge_index = links, links.flip(0)
both = next(iter(DataLoader([data, data], batch_size=2)))
for model in (
    gnn.HeteroConv({kind: gnn.SAGEConv((4, 4), 2) for kind in data.edge_types}),
    gnn.HGTConv(4, 2, data.metadata()),
    gnn.to_hetero(gnn.GraphSAGE(4, 4, 2), data.metadata()),
):
    train(model, [lambda model=model: model(both.x_dict, both.edge_index_dict)["item"].sum()])

# Tensors whose values cannot be read.
table, ids = torch.nn.Embedding(5, 2), torch.tensor([[0, 4], [1, 2]])
print(torch.vmap(table)(ids).shape, copy.deepcopy(table).to("meta")(ids.to("meta")).shape)
print(
    torch.jit.script(table)(ids).shape,
    torch.jit.trace(table, ids)(ids).shape,
    torch.fx.symbolic_trace(torch.nn.Sequential(table))(ids).shape,
)
print(
    torch.jit.script(torch.nn.CrossEntropyLoss())(torch.ones(2, 5), ids[0]),
    pickle.loads(pickle.dumps(F.cross_entropy)) is F.cross_entropy,
)
with torch.inference_mode():
    print(sage((users, items), links.clone()).shape)
print(torch.fx.symbolic_trace(lambda ids, weight: F.embedding(ids, weight)).code)

if "--compile" in sys.argv:
    graphs_seen = []

    def backend(graph, inputs):
        graphs_seen.append(len(graph.graph.nodes))
        return graph.forward

    print(torch.export.export(table, (ids,)).module()(ids).shape)
    print(torch.compile(sage, backend=backend, fullgraph=True)((users, items), links).sum().item())
    print(torch.compile(lambda: F.cross_entropy(table(ids[0]), ids[1] - 1), backend=backend, fullgraph=True)().item())
    for number in range(10):  # more modules than the compiler's limit of recompiles for one frame
        namespace = {}
        exec(f"def forward(self, x): return x + {number}", namespace)
        torch.compile(type("Block", (torch.nn.Module,), namespace)(), backend=backend, fullgraph=True)(ids)
    print(graphs_seen)
