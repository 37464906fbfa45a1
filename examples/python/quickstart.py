"""The README's first statement."""

import espalier as es
import torch

x = es.voxelize(torch.rand(1000, 4), voxel_size=0.1).voxels  # a SparseTensor
weight = torch.randn(4, 3, 3, 3, 4, requires_grad=True)
y = x + es.silu(es.layer_norm(es.subm_conv(x, weight)))  # lazy: nothing has run
y.feats.square().mean().backward()  # one kernel, and one autograd node

assert weight.grad is not None
print(es.explain(x + es.silu(es.layer_norm(es.subm_conv(x, weight)))))
