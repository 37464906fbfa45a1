"""espalier.compat's spconv, against dense PyTorch and, where it is installed, against spconv."""

import copy
import pickle
import re

import espalier as es
import espalier.compat.spconv.pytorch as spconv
import numpy as np
import pytest
import torch
from espalier.compat import UnsupportedError
from espalier.compat.cumm import tensorview
from espalier.compat.spconv.utils import Point2VoxelCPU3d
from support import (
    GRID,
    at,
    close,
    cloud,
    dense_conv,
    dense_conv_transpose,
    leaf,
    same_with_gradients,
    subm_conv,
    volume,
)
from torch import nn
from torch.nn import functional as F


def shuffled(coords):
    return coords[torch.randperm(len(coords))]


def tensor(grid=GRID, rows=60, library=spconv, order=shuffled):
    coords = order(cloud(rows, grid))
    return library.SparseConvTensor(leaf(len(coords), 4), coords, grid, 2)


def occupied(x):
    return volume(torch.ones(len(x.indices), 1), x.indices, x.spatial_shape)


@pytest.mark.parametrize("grid", [(40,), (9, 8), GRID])
def test_layers_equal_dense_ones(grid):
    axes, x = len(grid), tensor(grid, rows=15)
    dense, everywhere = volume(x.features, x.indices, grid), torch.ones(1, *[3] * axes, 1)

    def layer(name, *args, **options):
        return getattr(spconv, f"{name}{axes}d")(4, 4, 3, *args, **options)

    subm = layer("SubMConv", 2, 5, 2)
    y = subm(x)
    assert y.indices is x.indices and y.spatial_shape == list(grid)
    expected = subm_conv(x.features, x.indices, subm.weight, subm.bias, 2, grid)
    same_with_gradients(y.features, expected, [x.features, *subm.parameters()])

    down, up = (
        layer("SparseConv", 2, 1, indice_key="k"),
        layer("SparseInverseConv", "k", bias=False),
    )
    y, window = down(x), {"stride": 2, "padding": 1}
    present = dense_conv(occupied(x), everywhere, **window) > 0
    coarse = (
        dense_conv(volume(x.features, x.indices, grid), down.weight, down.bias, **window) * present
    )
    assert len(y.indices) == present.sum() and y.indices.dtype == torch.int32
    close(y.dense(), coarse)
    back = up(y)
    fine = dense_conv_transpose(coarse, up.weight, output_padding=1, **window)
    assert back.indices is x.indices and back.spatial_shape == list(grid)
    same_with_gradients(back.features, at(fine, x.indices), [x.features, down.weight, up.weight])

    grow = layer("SparseConvTranspose", 2, 1, bias=False, indice_key="t")
    y, expected = grow(x), dense_conv_transpose(dense, grow.weight, **window)
    close(y.dense(channels_first=False), expected.movedim(1, -1))
    up.indice_key = "t"
    close(up(y).features, at(dense_conv(expected, up.weight, **window), x.indices))


def test_pools():
    x = tensor()
    dense, counts = volume(x.features, x.indices), F.avg_pool3d(occupied(x), 2)
    y = spconv.SparseMaxPool3d(3, 2, 1)(x)
    expected = F.max_pool3d(torch.where(occupied(x) > 0, dense, -torch.inf), 3, 2, 1)
    same_with_gradients(y.features, at(expected, y.indices), [x.features])
    close(spconv.SparseAvgPool3d(2)(x).dense(), (F.avg_pool3d(dense, 2) / counts).nan_to_num())
    items = [x.features[x.indices[:, 0] == item] for item in range(2)]
    close(spconv.SparseGlobalAvgPool()(x), torch.stack([each.mean(0) for each in items]))
    close(spconv.SparseGlobalMaxPool()(x), torch.stack([each.amax(0) for each in items]))


def test_duplicates():
    distinct = cloud()
    coords, feats = torch.cat([distinct, distinct[[3, 70, 3]]]), leaf(123, 4)
    x = spconv.SparseConvTensor(feats, coords, GRID, 2)
    subm, down = (
        spconv.SubMConv3d(4, 4, 3),
        spconv.SparseConv3d(4, 4, 2, 2, bias=False, indice_key="k"),
    )
    others = subm.weight * (torch.arange(27) != 13).reshape(3, 3, 3, 1)
    neighbours = at(dense_conv(volume(feats[:120], distinct), others, padding=1), coords)
    expected = neighbours + F.linear(feats, subm.weight[:, 1, 1, 1], subm.bias)
    same_with_gradients(subm(x).features, expected, [feats, *subm.parameters()])
    y = down(x)
    same_with_gradients(
        y.dense(), dense_conv(volume(feats, coords), down.weight, stride=2), [feats]
    )
    back = spconv.SparseInverseConv3d(4, 4, 2, "k")(y).features
    assert back.shape == (123, 4) and torch.equal(back[3], back[122])
    same_with_gradients(x.dense(), volume(feats[:120], distinct), [feats])


def test_a_tensor_without_rows():
    x = tensor(rows=0)
    layers = (
        spconv.SubMConv3d(4, 4, 3),
        nn.BatchNorm1d(4),
        spconv.SparseConv3d(4, 4, 2, 2),
        nn.ReLU(),
    )
    y = spconv.SparseSequential(*layers)(x)
    assert y.features.shape == (0, 4) and y.dense().shape == (2, 4, 3, 3, 4)


def block(library=spconv):
    norm = nn.BatchNorm1d(4, momentum=None)
    nn.init.normal_(norm.weight)
    return library.SparseSequential(
        library.SubMConv3d(4, 4, 3), norm, nn.LeakyReLU(0.2, inplace=True)
    )


@pytest.mark.parametrize("training", [False, True])
def test_a_sequential_fuses_unless_a_hook_watches(training):
    fused, x = block().train(training), tensor(order=lambda coords: coords)
    hooked, seen = copy.deepcopy(fused), []
    hooked[1].register_forward_hook(lambda module, given, result: seen.append(given[0].clone()))
    with es.Profile() as profile:
        y = fused(x).features
    # In training, the batch's statistics come between the convolution and the norm.
    assert training or re.findall(r"es_\w+", profile.table()) == [
        "es_subm_conv_bias_sub_add_rsqrt_mul"
    ]
    assert type(y.grad_fn).__name__ == "StatementBackward"
    expected = hooked(x).features
    close(seen[0], subm_conv(x.features, x.indices, fused[0].weight, fused[0].bias))
    seed = torch.randn_like(y)
    close(y, expected)
    close(
        torch.autograd.grad(y, [x.features, *fused.parameters()], seed),
        torch.autograd.grad(expected, [x.features, *hooked.parameters()], seed),
    )
    close(fused.state_dict(), hooked.state_dict())


def test_a_subclass_is_not_bypassed():
    class Doubled(spconv.SubMConv3d):
        def forward(self, input):
            return super().forward(input + input)

    class Leaky(nn.ReLU):
        def forward(self, input):
            return -input

    x, layer = tensor(), Doubled(4, 4, 3, bias=False)
    plain = spconv.SubMConv3d.forward(layer, x).features
    close(spconv.SparseSequential(layer, Leaky())(x).features, -2 * plain)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_maps_are_shared_within_a_pass_and_never_stale(mode):
    layer = spconv.SubMConv3d(4, 4, 3, indice_key="subm")
    with mode():
        x = tensor(order=torch.clone)
        y = layer(x)
        built = es.stats().map_builds
        layer(spconv.SparseConvTensor(y.features, y.indices, GRID, 2, indice_dict=y.indice_dict))
        assert es.stats().map_builds == built and not x.indice_dict
        y.indices[:, 1] = GRID[0] - 1 - y.indices[:, 1]
        close(layer(y).features, subm_conv(y.features, y.indices, layer.weight, layer.bias))


def test_tables_and_copies():
    x, other = tensor(), spconv.SparseConvTensor(leaf(20, 4), cloud(10, seed=5), GRID, 2)
    both = spconv.ConcatTable().add(spconv.Identity()).add(spconv.SparseReLU())(x)
    close(spconv.AddTable()(both).features, x.features + x.features.relu())
    close(spconv.JoinTable()(both).features, torch.cat([x.features, x.features.relu()], 1))
    close(spconv.AddTableMisaligned()([x, other]).dense(), x.dense() + other.dense())
    close(spconv.SparseConvTensor.from_dense(x.dense(False)).dense(), x.dense())
    model = block().eval()
    with torch.no_grad():
        y = model(x)
        for clone in copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each)):
            assert torch.equal(clone(model)(clone(y)).features, model(y).features)


def test_autocast_checkpoint_and_compile():
    model, x = block().eval(), tensor()
    leaves = [x.features, *model.parameters()]
    with torch.autocast("cpu", torch.bfloat16):
        half = model(x).features
    assert half.dtype == torch.bfloat16
    close(half.float(), model(x).features, 0.05)
    same_with_gradients(
        torch.utils.checkpoint.checkpoint(model, x, use_reentrant=False).features,
        model(x).features,
        leaves,
    )
    same_with_gradients(
        torch.compile(model, backend="aot_eager")(x).features, model(x).features, leaves
    )


@pytest.mark.parametrize(
    ("run", "error", "message"),
    [
        (lambda x: spconv.SubMConv4d(4, 4, 3)(x), UnsupportedError, "4D layer"),
        (
            lambda x: spconv.ops.get_indice_pairs(),
            UnsupportedError,
            "get_indice_pairs is not supported",
        ),
        (lambda x: spconv.SubMConv3d(5, 4, 3)(x), ValueError, "has 4 channels"),
        (lambda x: spconv.SubMConv3d(4, 4, 2)(x), ValueError, "must be odd"),
        (lambda x: spconv.SparseInverseConv3d(4, 4, 2, "k")(x), ValueError, "no strided layer"),
        (
            lambda x: spconv.SubMConv3d(4, 4, 3)(
                spconv.SparseConvTensor(x.features, x.indices, [3] * 3, 2)
            ),
            es.Error,
            "grid",
        ),
    ],
)
def test_mistakes_are_named(run, error, message):
    with pytest.raises(error, match=message):
        run(tensor())


def test_voxel_generators():
    points = torch.rand(300, 4) * 5 - 0.5
    points[7, 0] = torch.nan
    settings = [1, 1, 2], [0, 0, 0, 4, 3, 4], 4, 20, 3
    groups = {}
    for point in points[points[:, 0].isfinite()]:
        cell = int(point[2] // 2), int(point[1] // 1), int(point[0] // 1)
        if all(0 <= a < b for a, b in zip(cell, (2, 3, 4), strict=True)) and (
            cell in groups or len(groups) < 20
        ):
            groups.setdefault(cell, []).append(point)
    voxels, cells, counts, ids = spconv.utils.PointToVoxel(*settings).generate_voxel_with_id(points)
    assert cells.tolist() == [list(cell) for cell in groups] and ids[7] == -1
    assert torch.bincount(ids[ids >= 0]).tolist() == [len(each) for each in groups.values()]
    close(
        voxels, nn.utils.rnn.pad_sequence([torch.stack(each[:3]) for each in groups.values()], True)
    )
    made = Point2VoxelCPU3d(*settings).point_to_voxel(tensorview.from_numpy(points.numpy()))
    assert all(
        np.array_equal(a.numpy(), b) for a, b in zip(made, (voxels, cells, counts), strict=True)
    )


def unet(library):
    return library.SparseSequential(
        library.SubMConv3d(4, 6, 1, padding=1),
        library.SparseConv3d(6, 4, (3, 1, 2), (2, 1, 2), (1, 0, 0), indice_key="a"),
        block(library),
        library.SparseConv3d(4, 6, 1, 2, indice_key="b"),
        library.SparseConv3d(6, 4, 1),
        library.SparseConvTranspose3d(4, 4, 2, 2),
    )


def test_against_spconv(monkeypatch):
    original = pytest.importorskip("spconv.pytorch")
    # Its backward pass asks for a stream even on the CPU, and on several threads it sums wrongly.
    monkeypatch.setattr(original.ops, "get_current_stream", lambda: 0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        torch.manual_seed(3)
        theirs = unet(original)
        torch.manual_seed(3)
        ours = unet(spconv)
        close(ours.state_dict(), theirs.state_dict())
        ours.load_state_dict(theirs.state_dict())
        theirs.load_state_dict(ours.state_dict())
        x = tensor()
        results = ours(x), theirs(original.SparseConvTensor(x.features, x.indices, GRID, 2))
        assert len(results[0].indices) == len(results[1].indices)
        dense = [volume(each.features, each.indices, each.spatial_shape) for each in results]
        close(*dense)
        close(
            *(
                torch.autograd.grad(y.square().sum(), list(m.parameters()))
                for y, m in zip(dense, (ours, theirs), strict=True)
            ),
            1e-3,
        )
    finally:
        torch.set_num_threads(threads)
    points, settings = (
        torch.rand(500, 4) * 4,
        ([0.3, 0.4, 0.7], [0, 0, 0, 3.9, 3.5, 3.3], 4, 200, 2),
    )
    from spconv.pytorch.utils import PointToVoxel

    made = [
        each(*settings).generate_voxel_with_id(points)
        for each in (spconv.utils.PointToVoxel, PointToVoxel)
    ]
    assert all(map(torch.equal, *made))


def test_an_inverse_layer_follows_its_inputs_coordinates():
    coarse = spconv.SparseConv3d(4, 4, 3, 2, indice_key="a")(tensor())
    up = spconv.SparseInverseConv3d(4, 4, 3, "a")
    order = torch.randperm(len(coarse.indices))
    moved = coarse.replace_feature(coarse.features[order])
    moved.indices = coarse.indices[order]
    close(up(moved).features, up(coarse).features)
