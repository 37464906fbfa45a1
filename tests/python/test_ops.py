"""The op list in Python. The kernels have their own tests: these are of names and arguments."""

import math

import espalier as es
import numpy as np
import pytest
import torch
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


def test_every_listed_op_is_a_documented_function():
    names = set(es._native._listed_ops())
    assert len(names) > 150
    for name in names:
        signature, _, text = getattr(es, name).__doc__.partition("\n\n")
        assert signature.startswith(f"{name}(") and text.strip(), name


def test_elementwise_ops_and_operators():
    x, y, n = torch.rand(5, 3) * 0.8 + 0.1, torch.randn(3), torch.arange(15).reshape(5, 3)
    unary = """abs acos asin atan ceil cos erf exp exp2 expm1 floor isfinite isnan log log1p log2
        neg reciprocal relu round rsqrt sigmoid sign sin sqrt square tan tanh"""
    pairs = [(getattr(es, name)(input=x), getattr(torch, name)(x)) for name in unary.split()]
    pairs += [
        (getattr(es, name)(y), getattr(F, name)(y))
        for name in ("elu", "gelu", "leaky_relu", "silu", "softplus")
    ]
    for function in (
        lambda a, b: (
            a + b,
            b - a,
            2 - a,
            a * 3,
            1 / a,
            a / b,
            a**2,
            2**a,
            a % 0.3,
            a // 0.3,
            -a,
            abs(a),
        ),
        lambda a, b: (
            a < b,
            b <= a,
            a > 0.5,
            b[0] >= a,
            a == a,
            a != b,
            ~(a > b),
            (a > b) & (a > 0.5),
        ),
        lambda a, b: (torch.maximum(a, b), torch.clamp(a, min=0.5), torch.where(b > 0, a, b)),
        lambda a, b: (
            F.gelu(a, approximate="tanh"),
            F.leaky_relu(-a, 0.2),
            torch.add(a, b, alpha=2),
        ),
    ):
        pairs += zip(function(es.Tensor(x), y), function(x, y), strict=True)
    pairs += [
        (es.Tensor(n) + 2**40, n + 2**40),
        (es.Tensor(n) << 2 | 1, n << 2 | 1),
        (es.Tensor(n) * np.float32(0.5), n * 0.5),
    ]
    es.eval([ours for ours, _ in pairs])
    for ours, expected in pairs:
        close(es.Tensor(ours).torch(), expected)


CALLS = {
    "sum": ((4, 5, 6), dict(dim=(0, 2), keepdim=True)),
    "amax": ((4, 5), dict(dim=0)),
    "max": ((4, 5), dict(dim=1, keepdim=True)),
    "var": ((4, 5), dict(dim=1, correction=1)),
    "argmin": ((4, 5), dict(dim=0)),
    "softmax": ((4, 5), dict(dim=0)),
    "sort": ((4, 5), dict(dim=0, descending=True, stable=True)),
    "topk": ((4, 5), dict(k=2, largest=False)),
    "cumsum": ((4, 5), dict(dim=1)),
    "flip": ((4, 5), dict(dims=[1])),
    "permute": ((2, 3, 4), dict(dims=(2, 0, 1))),
    "chunk": ((6, 5), dict(chunks=3)),
    "unbind": ((2, 5), dict(dim=0)),
    "clamp": ((4, 5), dict(max=0.1)),
    "full_like": ((4, 5), dict(fill_value=3)),
    "pad": ((1, 4, 5), dict(pad=(1, 2), mode="reflect")),
    "layer_norm": ((4, 5), dict(normalized_shape=(5,), weight=torch.arange(5.0), eps=1e-3)),
    "normalize": ((4, 5), dict(p=1, dim=0)),
    "max_pool2d": ((1, 2, 6, 6), dict(kernel_size=3, stride=2, padding=1)),
    "adaptive_avg_pool2d": ((1, 2, 6, 6), dict(output_size=(2, 3))),
    "conv2d": ((1, 2, 6, 6), dict(weight=torch.arange(36.0).reshape(2, 2, 3, 3) / 9, padding=1)),
    "interpolate": ((1, 2, 3, 3), dict(scale_factor=2, mode="bilinear", align_corners=True)),
    "pixel_shuffle": ((1, 4, 2, 2), dict(upscale_factor=2)),
    "index_select": ((4, 5), dict(dim=1, index=torch.tensor([4, 0]))),
    "gather": ((2, 5), dict(dim=1, index=torch.tensor([[4], [1]]))),
    "matmul": ((4, 5), dict(other=torch.arange(15.0).reshape(5, 3))),
    "cross_entropy": (
        (3, 5),
        dict(target=torch.tensor([1, 4, 2]), ignore_index=4, reduction="sum"),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_op_takes_pytorchs_keywords_and_gives_its_result(name):
    shape, keywords = CALLS[name]
    x = torch.randn(shape)
    theirs = getattr(F, name, None) or getattr(torch, name)
    ours, expected = getattr(es, name)(input=x, **keywords), theirs(input=x, **keywords)
    assert isinstance(ours, tuple) == isinstance(expected, tuple)
    if hasattr(expected, "n_fields"):
        assert ours._fields == ("values", "indices")
    for one, other in (
        zip(ours, expected, strict=True) if isinstance(ours, tuple) else [(ours, expected)]
    ):
        close(one.torch(), other)


def test_creation_and_other_short_forms():
    assert es.zeros(2, 3, dtype=torch.int32).tolist() == [[0] * 3] * 2
    assert es.arange(3).tolist() == [0, 1, 2] and es.arange(1, end=6, step=2).tolist() == [1, 3, 5]
    assert es.unique(torch.tensor([3, 1, 3])).tolist() == [1, 3]
    assert [each.tolist() for each in es.unique(es.Tensor([3, 1, 3]), return_counts=True)] == [
        [1, 3],
        [1, 2],
    ]
    assert [each.shape for each in es.split(torch.ones(5, 2), 2)] == [(2, 2), (2, 2), (1, 2)]
    x = torch.randn(4, 5, 6)
    close(es.Tensor(x)[1:, ..., None, -1].torch(), x[1:, ..., None, -1])
    close(es.cat([x, es.Tensor(x)], dim=-1).torch(), torch.cat([x, x], -1))
    assert es.Tensor(x).dtype == es.float32 == torch.float32 and es.Tensor(x).device == x.device


def test_a_statement_is_lazy_and_then_one_kernel():
    coords, feats, weight, gate = cloud(), leaf(120, 8), leaf(8, 3, 3, 3, 8, scale=0.1), leaf(8)
    x = es.SparseTensor(feats, coords)
    before = es.stats()
    y = x + gate * es.silu(es.layer_norm(es.subm_conv(x, weight)))
    assert es.stats().launches == before.launches
    assert es.explain(y).startswith("1 kernel") and "SiluOp" in es.source(y, target="cuda")
    assert x.feats is feats and es.fused(y).feats is y.feats and torch.equal(y.coords, coords)
    assert [type(node).__name__ for node, _ in y.feats.grad_fn.next_functions] == [
        "AccumulateGrad"
    ] * 3
    expected = feats + gate * F.silu(F.layer_norm(subm_conv(feats, coords, weight), [8]))
    same_with_gradients(y.feats, expected, [feats, weight, gate])
    built = es.stats().map_builds
    assert es.subm_conv(y, weight).feats.shape == (120, 8) and es.stats().map_builds == built
    with pytest.raises(es.Error, match="fused: the statement needs 2 kernels"):
        es.fused(es.subm_conv(es.subm_conv(x, weight), weight))


def test_results_have_the_kind_that_the_op_gives():
    coords, feats, weight = cloud(), torch.randn(120, 4), torch.randn(4, 2, 2, 2, 4)
    x = es.SparseTensor(feats, coords, grid=GRID, items=3)
    y = es.conv(x, weight, stride=2)
    close(y.feats, at(dense_conv(volume(feats, coords), weight, stride=2), y.coords))
    assert (y.shape, y.scale, x.seqlen) == ((3, 3, 3, 4, 4), (2, 2, 2), [60, 60, 0])
    rows = es.VarLenTensor(feats, [60, 60, 0])
    assert [type(each) for each in (x[1], *x.chunk(2, -1), x + rows, x.sort().values)] == [
        es.SparseTensor
    ] * 5
    assert [type(each) for each in (es.regroup(x, [120]), es.cat([x, rows]), rows * 2)] == [
        es.VarLenTensor
    ] * 3
    assert [type(each) for each in (x.mean(0), x.to_dense(), x.lazy_feats, *es.to_padded(x))] == [
        es.Tensor
    ] * 5
    made = es.voxelize(torch.tensor([[0.1, 0.1, 0.1], [1.5, 0, 0], [0.2, 0.3, 0.4]]), 1.0)
    assert made.voxels.coords.tolist() == [[0, 0, 0, 0], [0, 1, 0, 0]] and made.counts.tolist() == [
        2,
        1,
    ]
    assert made.labels is None


def test_scalar_op():
    mish = es.scalar_op("mish", lambda x: x * es.tanh(es.softplus(x)))
    straight = es.scalar_op("straight", lambda x: es.round(x), lambda x: 1)
    both = es.scalar_op("both", lambda x, y: es.where((x > 0) & (y > 0), mish(x), straight(x * y)))
    x, y = leaf(9, 4), leaf(4)
    through = x * y + ((x * y).round() - x * y).detach()
    same_with_gradients(
        both(x, y).torch(), torch.where((x > 0) & (y > 0), F.mish(x), through), [x, y]
    )
    for function, message in [
        (lambda a: a if a > 0 else -a, "cannot branch"),
        (lambda a: math.exp(a), "es.exp in place of math.exp"),
        (lambda a: a * y, "only with its own operands"),
    ]:
        with pytest.raises(TypeError, match=message):
            es.scalar_op("wrong", function)


def test_masked_tensors():
    x, mask = leaf(4, 5), torch.rand(4, 5) > 0.3
    mean = es.mean(es.log(es.masked(x, mask & (x > 0))) * 2, dim=0)
    present = mask & (x > 0)
    expected = torch.where(present, 2 * torch.where(present, x, 1).log(), 0).sum(0) / present.sum(
        0
    ).clamp(min=1)
    assert torch.equal(mean.mask.torch(), present.any(0))
    same_with_gradients(mean.to_tensor(0).torch(), expected, [x])


def test_sparse_matrices():
    indices, values, x = torch.tensor([[2, 0, 2], [1, 3, 1]]), leaf(3), leaf(4, 6)
    m = es.SparseMatrix.coo(indices, values, (3, 4))
    dense = torch.zeros(3, 4).index_put(tuple(indices), values, accumulate=True)
    same_with_gradients(es.relu((2 * m.to("csr")) @ x).torch(), (2 * dense @ x).relu(), [values, x])
    with torch.no_grad():
        values += 1
    assert (m.nnz, m.t().shape, m.coalesce().nnz) == (3, (4, 3), 2)
    close(es.sum(m).torch(), values.sum())


def test_quantised_and_semi_structured_tensors():
    x, weight = torch.randn(9, 16), torch.randn(8, 16)
    q, w = es.eval(
        es.quantize_per_tensor(x, 0.05, 3, "qint8"),
        es.quantize(weight, "qint8", "per_channel_symmetric"),
    )
    close(q.int_repr().torch(), ((x / 0.05).round() + 3).clamp(-128, 127).to(torch.int8))
    close(es.linear(q, w).torch(), F.linear(q.dequantize().torch(), es.dequantize(w).torch()))
    pruned = es.prune_semi_structured(weight).torch()
    kept, expected = es.to_sparse_semi_structured(pruned), F.linear(x, pruned)
    pruned.zero_()
    close(es.linear(x, kept).torch(), expected)
    assert kept.values().shape == (8, 8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda x: es.linear(x, torch.ones(3, 5)),
            es.Error,
            r"linear: weight expects 5 channels, input has 4",
        ),
        (
            lambda x: es.subm_conv(x.feats, x.feats),
            TypeError,
            r"subm_conv: 'input' must be SparseTensor, not torch.Tensor",
        ),
        (
            lambda x: es.downsample(x, op="avg"),
            TypeError,
            r"'op' must be Literal\['sum', .*, not 'avg'",
        ),
        (lambda x: es.softmax(x, axis=1), TypeError, "there is no argument 'axis'"),
        (lambda x: es.max(x, 0.5), TypeError, "max: "),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: torch.cumprod(x, 0), TypeError, r"x.replace\(f\(x.feats\)\)"),
        (lambda x: es.Tensor(x.feats.double()), es.Error, "torch.float64"),
        (lambda x: es.Tensor(x.feats.to_sparse()), es.Error, "sparse_coo"),
        (lambda x: es.SparseTensor(x.feats[:2], x.coords[[0, 0]]), es.Error, "duplicate"),
    ],
)
def test_mistakes_are_named(call, error, message):
    assert issubclass(es.Error, RuntimeError)
    with pytest.raises(error, match=message):
        call(es.SparseTensor(torch.ones(120, 4), cloud()))


def test_numpy_alone():
    printed = run_python(
        code="""
        import sys
        import numpy as np
        import espalier as es, espalier.compat.spconv.utils
        feats = np.arange(12, dtype=np.float32).reshape(2, 6)[:, ::-2]
        feats.flags.writeable = False
        x = es.SparseTensor(feats, np.array([[0, 0, 0, 0], [0, 0, 0, 1]]))
        y = np.ones(3, np.float32) + es.subm_conv(x, np.ones((3, 3, 3, 3, 3), np.float32))
        assert type(y.feats) is type(y.coords) is np.ndarray and y.dtype == np.float32
        assert np.asarray(es.zeros(0, 2)).shape == (0, 2) and es.rand(5).max().item() < 1
        print(y.feats.tolist(), "torch" in sys.modules)
    """
    )
    assert printed == "[[37.0, 37.0, 37.0], [37.0, 37.0, 37.0]] False\n"


@pytest.mark.parametrize(
    ("left", "right"),
    [((3, 9, 17), (3, 17, 8)), ((2, 1, 400, 300), (3, 300, 70)), ((13, 8), (2, 8, 130))],
)
def test_a_batch_of_products(left, right):
    a, b = leaf(*left), leaf(*right, scale=0.1)
    same_with_gradients(es.matmul(a, b).torch(), a @ b, [a, b])


@pytest.mark.parametrize("shape", [(1, 3, 500), (2, 131, 67), (3, 5, 6), (1, 4, 4)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.uint8])
def test_transposing_planes(shape, dtype):
    x = (torch.rand(shape) * 200).to(dtype)
    assert torch.equal(es.transpose(x, 1, 2).torch(), x.transpose(1, 2))


def test_remainders_are_exact_and_powers_are_rounded_well():
    x, y = torch.randn(2, 100_000) * torch.exp2(torch.randint(-5, 6, (2, 100_000)))
    x[:50_000] = (x / y).round()[:50_000] * y[:50_000]  # The quotient may round either way.
    assert torch.equal(es.remainder(x, y).torch(), (x.double() % y.double()).float())
    base, power = torch.cat([x.abs(), x]), torch.cat([y, y.round()])
    want = (base.double() ** power.double()).float()
    torch.testing.assert_close(es.pow(base, power).torch(), want, rtol=1.2e-7, atol=1e-44)
    whole = torch.arange(-200.0, 200)
    assert torch.equal(es.pow(whole, 3).torch(), whole**3)


@pytest.mark.parametrize("rows", [5, 600_000])
def test_grouping_by_an_index_with_gaps(rows):
    index, x = torch.randint(-1, rows, (50_000,)), torch.randint(9, (50_000, 2)).float()
    index[::7] = -1
    want = torch.zeros(rows + 1, 2).index_add_(0, index + 1, x)[1:]
    assert torch.equal(es.scatter_reduce(x, index, rows).torch(), want)
