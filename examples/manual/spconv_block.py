"""spconv_block.py PROGRAM [--python]: the block of docs/migrating.md gives spconv's result in C++,
and with --python in the Python package too.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import spconv.pytorch as spconv
import torch
from safetensors.torch import save_file
from torch import nn


class UBlock(spconv.SparseModule):  # type: ignore[misc]
    def __init__(self, c: int) -> None:
        super().__init__()
        self.conv = spconv.SubMConv3d(c, c, 3, indice_key="subm1")
        self.norm = nn.BatchNorm1d(c)
        self.down = spconv.SparseConv3d(c, 2 * c, 3, stride=2, padding=1, indice_key="down1")
        self.up = spconv.SparseInverseConv3d(2 * c, c, 3, indice_key="down1")

    def forward(self, x: spconv.SparseConvTensor) -> spconv.SparseConvTensor:
        h = self.conv(x)
        h = h.replace_feature(self.norm(h.features).relu())
        return h + self.up(self.down(h))


torch.manual_seed(0)
torch.set_num_threads(1)  # On more, spconv's CPU convolution gives wrong sums.
indices = (torch.rand(2, 12, 16, 20) < 0.2).nonzero().int().contiguous()
features = torch.randn(len(indices), 16)
x = spconv.SparseConvTensor(features, indices, spatial_shape=[12, 16, 20], batch_size=2)

# It stays in training mode, since spconv's CPU build refuses a bias otherwise.
block = UBlock(16)
with torch.no_grad():
    block(x)  # Moves the running statistics.
    block.norm.eval()
    expected = block(x).features.numpy()

with tempfile.TemporaryDirectory() as folder:
    save_file(block.state_dict(), Path(folder, "ublock.safetensors"))
    np.save(Path(folder, "features.npy"), features.numpy())
    np.save(Path(folder, "indices.npy"), indices.numpy())
    subprocess.run([Path(sys.argv[1]).resolve(), "--spconv"], cwd=folder, check=True)
    np.testing.assert_allclose(np.load(Path(folder, "result.npy")), expected, atol=1e-5)

if "--python" in sys.argv:
    import espalier as es
    from ported_block import PortedBlock

    ported = PortedBlock(16).eval()
    ported.load_state_dict(block.state_dict())
    y = ported(es.SparseTensor(features, indices, grid=(12, 16, 20), items=2))
    np.testing.assert_allclose(y.feats.detach(), expected, atol=1e-5)
print(f"{len(expected)} rows agree")
