"""Trains on two ranks, one of which once has no rows, and compares them with one process."""

import copy
import os
import tempfile

import espalier as es
import torch
from support import close, cloud
from torch import distributed


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.block = es.nn.SparseConvNeXtBlock3d(8, use_checkpoint=True)
        self.head = es.nn.SparseLinear(8, 2)

    def forward(self, step, rank):
        coords = cloud(0 if (step, rank) == (1, 1) else 30, seed=2 * step + rank)
        feats = torch.randn(len(coords), 8, generator=torch.Generator().manual_seed(step))
        return self.head(self.block(es.SparseTensor(feats, coords, items=2))).feats.square().sum()


def train(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.manual_seed(0)
    shared = Model()
    alone, model = copy.deepcopy(shared), torch.nn.parallel.DistributedDataParallel(shared)
    optimizer = torch.optim.SGD([*shared.parameters(), *alone.parameters()], 1e-3, momentum=0.9)
    for step in range(3):
        optimizer.zero_grad()
        model(step, rank).backward()
        ((alone(step, 0) + alone(step, 1)) / 2).backward()
        optimizer.step()
    close(shared.state_dict(), alone.state_dict())
    distributed.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(train, (folder,), 2)
    print("the ranks agree")
