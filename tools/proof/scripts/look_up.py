"""look_up.py ID: a user's script, which looks up an id in an embedding of ten rows on the GPU."""

import sys

import torch

if __name__ == "__main__":
    device = torch.device("cuda:0")
    torch.cuda.set_device(0)
    embedding = torch.nn.Embedding(10, 4, device=device)
    print(embedding(torch.tensor([0, int(sys.argv[1])], device=device)).sum().item())
