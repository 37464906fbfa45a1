"""espalier.compat's torchsparse, flex_gemm and flash_attn, and installing all under their names."""

import itertools

import numpy as np
import pytest
import torch
from espalier.compat import UnsupportedError, flash_attn, flex_gemm, torchsparse
from espalier.compat.torchsparse import nn as spnn
from espalier.compat.torchsparse.utils.collate import sparse_collate_fn
from espalier.compat.torchsparse.utils.quantize import sparse_quantize
from support import (
    GRID,
    at,
    close,
    cloud,
    dense_conv,
    leaf,
    run_python,
    same_with_gradients,
    subm_conv,
    volume,
)
from torch.nn import functional as F


def test_torchsparse_layers():
    coords, feats = cloud()[torch.randperm(120)], leaf(120, 4)
    subm, down = spnn.Conv3d(4, 4, (3, 1, 5), bias=True), spnn.Conv3d(4, 4, 2, 2)
    up, head = spnn.Conv3d(4, 4, 2, 2, transposed=True), spnn.Conv3d(8, 4, 1)
    x = subm(torchsparse.SparseTensor(feats, coords))
    coarse = down(x)
    y = head(torchsparse.cat([up(spnn.ReLU(True)(coarse)), x])) + x
    assert (coarse.s, y.s) == ((2, 2, 2), (1, 1, 1)) and y.C is coords

    # Of an odd number of taps x turns fastest, and of an even number z does.
    h = subm_conv(
        feats, coords, subm.kernel.reshape(5, 1, 3, 4, 4).permute(4, 2, 1, 0, 3), subm.bias
    )
    pooled = F.conv3d(
        volume(h, coords), down.kernel.reshape(2, 2, 2, 4, 4).permute(4, 3, 0, 1, 2), stride=2
    )
    back = F.conv_transpose3d(
        pooled.relu(),
        up.kernel.reshape(2, 2, 2, 4, 4).permute(3, 4, 0, 1, 2),
        stride=2,
        output_padding=1,
    )
    expected = torch.cat([at(back, coords), h], 1) @ head.kernel + h
    same_with_gradients(y.F, expected, [feats, subm.kernel, down.kernel, up.kernel, head.kernel])

    second = coords[:, 0] == 1
    close(spnn.GroupNorm(2, 4)(x).F[second], F.group_norm(x.F[second].T[None], 2)[0].T)
    close(spnn.GlobalAvgPool()(x)[1], x.F[second].mean(0))
    close(
        torchsparse.SparseTensor(feats, coords, spatial_range=(2, *GRID)).dense(),
        volume(feats, coords).movedim(1, -1),
    )
    with pytest.raises(UnsupportedError, match="sphash"):
        spnn.functional.sphash(coords)


def test_torchsparse_quantises_and_collates():
    points = np.random.default_rng(0).normal(size=(200, 3))
    cells, first, inverse = sparse_quantize(points, 0.7, return_index=True, return_inverse=True)
    expected = np.unique(np.floor(points / 0.7), axis=0, return_index=True, return_inverse=True)
    assert all(
        np.array_equal(a.ravel(), b.ravel())
        for a, b in zip((cells, first, inverse), expected, strict=True)
    )
    sample = {
        "lidar": torchsparse.SparseTensor(points[first], cells),
        "name": "a",
        "box": np.ones(2),
    }
    batch = sparse_collate_fn([sample, sample])
    assert batch["lidar"].C[len(cells) :].tolist() == [[1, *cell] for cell in cells.tolist()]
    assert batch["name"] == ["a", "a"] and batch["box"].shape == (2, 2)


def test_flex_gemm_convolutions():
    coords, feats, weight, bias = cloud(), leaf(120, 4), leaf(4, 3, 3, 3, 4, scale=0.2), leaf(4)
    ops, shape, cache = flex_gemm.ops.spconv, (2, 4, *GRID), None
    for each in coords, coords, cloud(seed=1):
        y, cache = ops.sparse_submanifold_conv3d(feats, each, shape, weight, bias, cache)
        same_with_gradients(y, subm_conv(feats, each, weight, bias), [feats, weight, bias])
    expected = dense_conv(volume(feats, coords), weight, bias, stride=2)
    for chosen in None, cloud(5, (3, 2, 3)):
        y, cells, _ = ops.sparse_conv3d(feats, coords, shape, weight, bias, None, chosen, (2, 2, 2))
        close(y, at(expected, cells))


def test_flex_gemm_sampling():
    coords, feats, points = cloud(), leaf(120, 4), torch.rand(2, 30, 3) * 6
    places = (points / torch.tensor(GRID) * 2 - 1).flip(-1)[:, None, None]
    for ours, theirs in ("trilinear", "bilinear"), ("nearest", "nearest"):
        total, weights = (
            F.grid_sample(volume(each, coords), places, theirs, align_corners=False)[:, :, 0, 0].mT
            for each in (feats, torch.ones(120, 1))
        )
        y = flex_gemm.ops.grid_sample.grid_sample_3d(feats, coords, (2, 4, *GRID), points, ours)
        same_with_gradients(y, total / weights.clamp(min=1e-12), [feats], 1e-3)


def attend(q, k, v, causal=False, window_size=(-1, -1), alibi_slopes=None, softmax_scale=0.25):
    """One item, [L, H, D]."""
    k, v = (each.repeat_interleave(q.shape[1] // each.shape[1], 1) for each in (k, v))
    distance = torch.arange(len(k)) - torch.arange(len(q))[:, None] - (len(k) - len(q))
    before, after = (999 if each < 0 else each for each in window_size)
    hidden = (distance < -before) | (distance > (0 if causal else after))
    scores = torch.einsum("qhd,khd->hqk", q, k) * softmax_scale
    if alibi_slopes is not None:
        scores = scores - alibi_slopes[:, None, None] * distance.abs()
    return torch.einsum("hqk,khd->qhd", scores.masked_fill(hidden, -1e9).softmax(-1) * ~hidden, v)


@pytest.mark.parametrize(
    "options",
    [
        {"softmax_scale": 0.1},
        {"causal": True},
        {"window_size": (2, 1), "alibi_slopes": torch.tensor([0.5, 0.1])},
    ],
)
def test_flash_attn_of_variable_lengths(options):
    q, kv = leaf(12, 2, 16), leaf(14, 2, 1, 16)
    offsets = torch.tensor([[0, 3, 12], [0, 8, 14]], dtype=torch.int32)
    y = flash_attn.flash_attn_varlen_kvpacked_func(q, kv, *offsets, 9, 8, **options)
    items = zip(*(itertools.pairwise(each) for each in offsets), strict=True)
    expected = torch.cat(
        [attend(q[a:b], *kv[c:d].unbind(1), **options) for (a, b), (c, d) in items]
    )
    same_with_gradients(y, expected, [q, kv])


def test_flash_attn_plain_and_packed():
    qkv = leaf(2, 7, 3, 2, 16)
    q, k, v = qkv.unbind(2)
    offsets = torch.tensor([0, 7, 14], dtype=torch.int32)
    expected = torch.stack([attend(*item.unbind(1), causal=True) for item in qkv])
    same_with_gradients(flash_attn.flash_attn_qkvpacked_func(qkv, causal=True), expected, [qkv])
    close(flash_attn.flash_attn_func(q, k, v, 0.0, None, True), expected)
    close(flash_attn.flash_attn_kvpacked_func(q, qkv[:, :, 1:], causal=True), expected)
    half = flash_attn.flash_attn_varlen_qkvpacked_func(
        qkv.flatten(0, 1).half(), offsets, max_seqlen=7, causal=True
    )
    close(half, expected.flatten(0, 1).half(), 1e-2)
    with pytest.raises(UnsupportedError, match="softcap"):
        flash_attn.flash_attn_func(q, k, v, softcap=30)


def test_only_install_shadows_the_originals():
    run_python(
        code="""
        import importlib.util, sys
        import espalier, espalier.compat.spconv.pytorch, espalier.compat.flash_attn
        assert "spconv" not in sys.modules
        assert "espalier" not in str(importlib.util.find_spec("flash_attn"))
        espalier.compat.install()
        import spconv.utils, spconv.pytorch.conv
        import cumm.tensorview, torchsparse.nn.functional, torchsparse.backend
        from flex_gemm.ops.spconv import sparse_submanifold_conv3d
        from flash_attn.flash_attn_interface import flash_attn_func
        from spconv.pytorch.hash import HashTable
        from spconv.pytorch.quantization.fake_q import get_default_spconv_trt_ptq_qconfig
        assert spconv.pytorch is espalier.compat.spconv.pytorch
        assert not hasattr(spconv.utils, "VoxelGenerator")
        assert importlib.util.find_spec("spconv.nothing") is None
        try:
            HashTable()
        except NotImplementedError as error:
            assert "spconv.pytorch.hash.HashTable is not supported" in str(error)
        else:
            sys.exit("it was not refused")
    """
    )


def test_running_a_script(tmp_path):
    (tmp_path / "beside.py").write_text("import spconv\ndef name(): return spconv.__name__\n")
    (tmp_path / "train.py").write_text(
        "import multiprocessing, sys, beside\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(sys.argv[1:], beside.name(), pool.apply(beside.name))\n"
    )
    printed = run_python("-m", "espalier.compat", tmp_path / "train.py", "--help", "-m")
    assert printed == "['--help', '-m'] espalier.compat.spconv espalier.compat.spconv\n"


def test_settings_that_change_no_result_are_accepted():
    code = """
        import espalier.compat, pytest, torch
        espalier.compat.install()
        from spconv.pytorch.conv import SparseModule
        from spconv.pytorch.core import scatter_nd
        from torchsparse import SparseTensor
        from torchsparse.nn import functional as F
        from torchsparse.nn.modules.conv import Conv3d
        from torchsparse.utils.quantize import ravel_hash

        coords = torch.tensor([[0, 2, 2, 2], [0, 5, 4, 2]], dtype=torch.int32)
        x = SparseTensor(torch.ones(2, 4), coords)
        down = Conv3d(4, 4, 2, 2)
        before = down(x).F
        config = F.conv_config.get_default_conv_config()
        config.dataflow = F.Dataflow.GatherScatter
        F.set_global_conv_config(config)
        F.set_kmap_mode("hashmap")
        assert torch.equal(down(x).F, before)
        with pytest.raises(NotImplementedError, match="padding"):
            Conv3d(4, 4, 3, 2)(x)
        F.set_downsample_mode("minkowski")
        with pytest.raises(NotImplementedError, match="minkowski"):
            down(x)
        print(ravel_hash(coords.numpy()), scatter_nd(coords[:, 1:2], torch.ones(2), [6]).tolist())
    """
    assert run_python(code=code).strip() == "[ 0 11] [0.0, 0.0, 1.0, 0.0, 0.0, 1.0]"
