"""espalier.nn, against its definitions in plain PyTorch."""

from pathlib import Path

import espalier as es
import pytest
import torch
from support import close, cloud, leaf, run_python, same_with_gradients, subm_conv
from torch.nn import functional as F

COORDS = cloud()


def randomised(module):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return module


def norm(x, module):
    return F.layer_norm(x, x.shape[-1:], module.weight, module.bias, 1e-6)


def linear(x, module):
    return F.linear(x, module.weight, module.bias)


@pytest.mark.parametrize("use_checkpoint", [False, True])
def test_convnext_block(use_checkpoint):
    block, feats = (
        randomised(es.nn.SparseConvNeXtBlock3d(8, use_checkpoint=use_checkpoint)),
        leaf(120, 8),
    )
    names = [
        f"{layer}.{part}"
        for layer in ("norm", "conv", "mlp.0", "mlp.2")
        for part in ("weight", "bias")
    ]
    assert list(block.state_dict()) == names
    h = norm(subm_conv(feats.sin(), COORDS, block.conv.weight, block.conv.bias), block.norm)
    expected = feats.sin() + linear(F.silu(linear(h, block.mlp[0])), block.mlp[2])
    y = block(es.sin(es.SparseTensor(feats, COORDS)))
    same_with_gradients(y.feats, expected, [feats, *block.parameters()])


def test_blocks_that_change_the_scale():
    x = es.SparseTensor(leaf(120, 8), COORDS)
    coarse = es.nn.SparseResBlockS2C3d(8, 16)(x)
    # A new block's branch is zero, so it gives its skip connection.
    close(coarse.feats, es.spatial2channel(x).feats.reshape(-1, 16, 4).mean(-1))
    assert torch.equal(es.nn.SparseResBlockC2S3d(16, 8, pred_subdiv=False)(coarse).coords, COORDS)
    up = randomised(es.nn.SparseResBlockUpsample3d(16, 8))
    fine, logits = up(coarse)
    parents = (logits.feats > 0).nonzero()[:, 0]
    assert torch.equal(fine.coords[:, 1:] // 2, coarse.coords[parents, 1:])
    shifted = fine.coords
    h = F.silu(norm(coarse.feats, up.norm1))[parents]
    for conv in up.conv1, up.conv2:
        last = subm_conv(h, shifted, conv.weight, conv.bias, grid=(8, 8, 8))
        h = F.silu(norm(last, up.norm2))
    close(fine.feats, last + linear(coarse.feats[parents], up.skip_connection))


def test_modulated_cross_block():
    block = randomised(
        es.nn.ModulatedSparseTransformerCrossBlock(16, 6, 2, mlp_ratio=2, qk_rms_norm=True)
    )
    feats, mod, context = leaf(120, 16), leaf(2, 16), leaf(2, 5, 6)

    def attend(q, k, v):
        return (
            F.scaled_dot_product_attention(*(each.transpose(1, 2) for each in (q, k, v)))
            .transpose(1, 2)
            .flatten(2)
        )

    own, cross, x = block.self_attn, block.cross_attn, feats.reshape(2, 60, 16)
    signals = linear(F.silu(mod), block.adaLN_modulation[1])[:, None].chunk(6, -1)
    q, k, v = (
        linear(norm(x, block.norm1) * (1 + signals[1]) + signals[0], own.to_qkv)
        .reshape(2, 60, 3, 2, 8)
        .unbind(2)
    )
    q, k = (
        F.normalize(each, dim=-1) * gain.gamma * 8**0.5
        for each, gain in ((q, own.q_rms_norm), (k, own.k_rms_norm))
    )
    x = x + linear(attend(q, k, v), own.to_out) * signals[2]
    q = linear(norm(x, block.norm2), cross.to_q).reshape(2, 60, 2, 8)
    x = x + linear(
        attend(q, *linear(context, cross.to_kv).reshape(2, 5, 2, 2, 8).unbind(2)), cross.to_out
    )
    h = linear(norm(x, block.norm3) * (1 + signals[4]) + signals[3], block.mlp.mlp[0])
    x = x + linear(F.gelu(h, approximate="tanh"), block.mlp.mlp[2]) * signals[5]
    y = block(es.SparseTensor(feats, COORDS), mod, context)
    same_with_gradients(y.feats, x.flatten(0, 1), [feats, mod, context, *block.parameters()])


def test_convolutions_pass_on_their_options():
    x = es.SparseTensor(torch.randn(120, 8), COORDS, grid=64)
    same = es.nn.SubMConv3d(8, 4, 3, dilation=2, groups=2, indice_key="unused")
    close(same(x).feats, es.subm_conv(x, same.weight, same.bias, 2).feats)
    up = es.nn.SparseConvTranspose3d(8, 4, 3, stride=2, padding=1, output_padding=1)
    assert up(x).grid == (128, 128, 128)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"running_mean": None}, "running_mean is None"),
        ({"running_var": None}, "running_var is None"),
        ({"running_mean": None, "running_var": None, "training": False}, "only in training"),
        ({"running_var": torch.ones(1)}, r"running_var must .* \[1\]"),
        ({"weight": torch.ones(1)}, r"the weight must .* \[1\]"),
        ({"bias": torch.ones(5, 8)}, r"the bias must .* \[5, 8\]"),
    ],
)
def test_a_refused_batch_norm_changes_no_statistics(changes, message):
    mean, variance = torch.zeros(8), torch.ones(8)
    arguments = {"running_mean": mean, "running_var": variance, "training": True} | changes
    with pytest.raises(es.Error, match=message):
        es.batch_norm(torch.randn(5, 8), **arguments)
    assert (mean == 0).all()
    assert (variance == 1).all()


def test_batch_norm_without_running_statistics_measures_each_batch():
    feats = torch.randn(120, 8)
    norm = es.nn.SparseBatchNorm(8, track_running_stats=False).eval()
    close(
        norm(es.SparseTensor(feats, COORDS)).feats, F.batch_norm(feats, None, None, training=True)
    )


def test_pytorchs_own_layers_stay_lazy():
    layers = torch.nn.Sequential(
        torch.nn.Linear(8, 8), torch.nn.LayerNorm(8), torch.nn.ReLU(True), torch.nn.Dropout(0)
    )
    feats = torch.randn(120, 8)
    y = layers(es.SparseTensor(feats, COORDS))
    assert es.explain(y).startswith("1 kernel")
    close(y.feats, layers(feats))


@pytest.mark.parametrize(("name", "printed"), [("quickstart", "1 kernel"), ("train", "accuracy")])
def test_examples(name, printed):
    assert printed in run_python(Path(__file__).parents[2] / f"examples/python/{name}.py")
