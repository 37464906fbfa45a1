"""train.py [CHECKPOINT]: trains a network to tell which voxels lie on the upper half of a sphere.

docs/python-tutorial.md walks through it.
"""

import sys
from typing import Any

import espalier as es
import torch
from torch import nn

mish = es.scalar_op("mish", lambda x: x * es.tanh(es.softplus(x)))


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.stem = es.nn.SparseConv3d(3, 16, 3)
        self.block = es.nn.SparseConvNeXtBlock3d(16)
        self.head = nn.Linear(16, 2)

    def forward(self, x: es.SparseTensor) -> Any:
        return self.head(self.block(mish(self.stem(x)))).feats


torch.manual_seed(0)
points = nn.functional.normalize(torch.randn(4000, 3))
x = es.voxelize(points, voxel_size=0.1).voxels
labels = (x.feats[:, 2] > 0).long()

weight = torch.randn(16, 3, 3, 3, 3)  # [Co, Kx, Ky, Kz, Ci]
h = es.silu(es.layer_norm(es.subm_conv(x, weight)))  # nothing has run
print(es.explain(h))
print(h.feats.shape)  # now it has

model = Network()
optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
for _ in range(40):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(x), labels)
    loss.backward()
    optimizer.step()

accuracy = (model(x).argmax(1) == labels).float().mean().item()
print(f"{x.rows} voxels, loss {loss.item():.3f}, accuracy {accuracy:.3f}")
assert accuracy > 0.95
if len(sys.argv) > 1:
    torch.save(model.state_dict(), sys.argv[1])

with es.Profile() as profile:
    model(x)
print(profile.table())
