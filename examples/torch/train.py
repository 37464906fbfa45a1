"""Trains two fused blocks to give the normals of voxelised spheres.

    python train.py
    torchrun --standalone --nproc-per-node 2 train.py [--device cuda]

Each process takes its share of the batch, so any number of them reach the same weights.
"""

import argparse
import os

import torch
import torch.distributed as dist
from espalier_torch import ConvNeXtBlock, Voxels
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

CHANNELS = 16


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.start = nn.Parameter(torch.randn(CHANNELS))
        self.blocks = nn.ModuleList(ConvNeXtBlock(CHANNELS) for _ in range(2))
        self.head = nn.Linear(CHANNELS, 3)

    def forward(self, rows: int, voxels: Voxels) -> Tensor:
        x = self.start.expand(rows, -1)
        for block in self.blocks:
            x = block(x, voxels)
        return self.head(x)


def sphere(radius: int) -> Tensor:
    side = torch.arange(-radius, radius + 1)
    cells = torch.cartesian_prod(side, side, side)
    return cells[(cells.float().norm(dim=1) - radius).abs() < 0.5]


def batch_of(radii: range) -> tuple[Tensor, Tensor, Tensor]:
    """Coordinates, normals, and each row's weight in a loss that is a mean over the items."""
    shells = [sphere(radius) for radius in radii]
    sizes = torch.tensor([len(shell) for shell in shells])
    item, cells = torch.repeat_interleave(sizes), torch.cat(shells)
    coords = torch.cat([item[:, None], cells], 1).int()
    return coords, nn.functional.normalize(cells.float()), 1 / (len(shells) * sizes[item])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--items", type=int, default=4, help="spheres in the whole batch")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--save", help="a file for the trained weights")
    options = parser.parse_args()

    rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if options.items < 1 or options.items % world:
        parser.error(f"--items must be a positive multiple of the {world} processes")
    device = torch.device(options.device)
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))

    torch.manual_seed(0)
    network = model = Network().to(device)
    if world > 1:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        model = DistributedDataParallel(network)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.03, momentum=0.8)

    radii = range(4, 4 + options.items)[rank::world]
    coords, normals, weights = (x.to(device) for x in batch_of(radii))
    voxels = Voxels(coords)
    for step in range(options.steps):
        loss = (model(len(coords), voxels) - normals).square().sum(1) @ weights
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        report = loss.detach() / world
        if world > 1:
            dist.all_reduce(report)
        if rank == 0:
            print(f"step {step}: loss {report.item():.6f}")

    if rank == 0 and options.save:
        torch.save(network.state_dict(), options.save)
    if world > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
