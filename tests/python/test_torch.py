"""What PyTorch's users expect of autograd, modes, copies, threads and processes."""

import copy
import gc
import pickle
import threading
import time
import weakref
from pathlib import Path

import espalier as es
import pytest
import torch
from support import close, cloud, leaf, run_python, same_with_gradients, subm_conv
from torch.autograd import forward_ad
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

COORDS = cloud()


@pytest.fixture
def operands():
    return leaf(120, 8), leaf(8, 3, 3, 3, 8, scale=0.1)


def layer(feats, weight):
    return es.silu(es.subm_conv(es.SparseTensor(feats, COORDS), weight))


def oracle(feats, weight):
    return F.silu(subm_conv(feats, COORDS, weight))


def test_a_weight_is_never_stale_unless_it_is_frozen(operands):
    feats, weight = operands
    x = es.SparseTensor(feats, COORDS)

    def launches():
        before = es.stats().launches
        close(es.silu(es.subm_conv(x, weight)).feats, oracle(feats, weight))
        return es.stats().launches - before

    launches()
    weight.data.mul_(2)
    packing = launches()
    weight.data = torch.randn_like(weight)
    assert launches() == packing
    es.freeze(weight)
    assert (launches(), launches()) == (packing, packing - 1)
    with torch.no_grad():
        weight.mul_(0.5)
    assert (launches(), launches()) == (packing, packing - 1)
    es.unfreeze(weight).data.mul_(2)
    assert launches() == packing


def test_a_frozen_weight_can_be_freed():
    weight = es.freeze(torch.randn(4, 4))
    es.linear(torch.ones(2, 4), weight).torch()
    gone = weakref.ref(weight)
    del weight
    assert gone() is None


def test_a_write_to_an_input_is_refused_or_does_not_matter(operands):
    feats, weight = operands
    h = feats * 1
    y = layer(h, weight)
    h.mul_(2)
    with pytest.raises(es.Error, match="in-place operation after this expression was built"):
        y.feats  # noqa: B018
    y = layer(h, weight).feats
    h.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    h = feats * 1
    y = (es.Tensor(h) + 1).torch()
    h.mul_(2)
    same_with_gradients(y, feats + 1, [feats])


def test_a_write_to_an_input_of_an_op_that_evaluates_is_refused():
    points = leaf(20, 4)
    h = points * 1
    y = es.voxelize(h, 1.0, op="max").voxels.feats
    h.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda x: x.reshape(1, 6, 2, 2), lambda x: x.reshape(1, 6, 2, 2).clone()),
        (lambda x: es.exp(x), lambda x: x.exp().clone()),
        (
            lambda x: es.attention(x, x, x),
            lambda x: (
                F.scaled_dot_product_attention(*[x.transpose(1, 2)] * 3).transpose(1, 2).clone()
            ),
        ),
    ],
)
def test_a_write_to_a_result_gives_the_right_gradient(ours, theirs):
    x = leaf(1, 6, 1, 4)
    before = x.detach().clone()
    y = ours(es.Tensor(x))
    y.torch().mul_(3)
    assert torch.equal(x, before)
    same_with_gradients(es.square(y).torch(), theirs(x).mul_(3).square(), [x])


def test_results_share_no_memory():
    x = es.Tensor(torch.ones(4))
    stored = es.eval(x + 1)
    later = stored * 2
    a, b = es.eval(x + 1, x + 1)
    for each in a, stored, x.reshape(2, 2):
        each.torch().zero_()
    assert (b.tolist(), later.tolist(), x.tolist()) == ([2] * 4, [4] * 4, [1] * 4)


def test_second_passes(operands):
    y = layer(*operands).feats.sum()
    with pytest.raises(es.Error, match="create_graph"):
        torch.autograd.grad(y, operands, create_graph=True)
    first = torch.autograd.grad(y, operands, retain_graph=True)
    assert all(map(torch.equal, first, torch.autograd.grad(y, operands)))
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()


def test_gradients_go_only_where_they_flow():
    a, b, c = leaf(120, 3), leaf(120, 3), leaf(120, 3)
    spent = b.exp()
    spent.sum().backward()
    b.grad = None
    x = es.SparseTensor(spent, COORDS)
    y, unused = es.eval(x.replace(a) * (x + 1).detach() + es.zeros_like(x) + (x > 0), es.exp(c))
    y.feats.sum().backward()
    close(a.grad, spent + 1)
    assert b.grad is None and c.grad is None and unused.requires_grad


def test_strided_and_empty_inputs():
    x, weight = leaf(6, 10), leaf(5, 3)
    same_with_gradients(es.linear(x[:, ::2], weight.t()).torch(), x[:, ::2] @ weight, [x, weight])
    same_with_gradients(
        es.matmul(x.detach()[:, :5], weight).torch(), x.detach()[:, :5] @ weight, [weight]
    )
    es.linear(torch.zeros(0, 3), weight).torch().sum().backward()
    assert torch.equal(weight.grad, torch.zeros(5, 3))


@pytest.mark.parametrize(
    "op",
    [
        lambda x: es.sum(x, 0),
        lambda x: es.pad(x, (0, 0, 1, 1)),
        lambda x: es.cat([x, torch.ones(2, 3)]),
        lambda x: es.scatter_reduce(x, torch.arange(0), 5),
    ],
)
def test_a_result_of_an_empty_input_has_a_gradient_of_zero(op):
    empty, full = leaf(0, 3), leaf(4, 3)
    for x, part in (empty, empty), (full, es.slice(full, 0, slice(0, 0))):
        op(part).torch().sum().backward()
        assert torch.equal(x.grad, torch.zeros_like(x))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_gradient_mode_is_that_at_building(operands, mode):
    built_with = layer(*operands)
    with mode():
        built_without = layer(operands[0] * 1, operands[1])
        view = es.Tensor(operands[0]).reshape(120, 8)
        result = built_with.feats
    assert not built_without.feats.requires_grad and not view.torch().requires_grad
    close(built_without.feats, result)
    same_with_gradients(result, oracle(*operands), operands)


def test_autocast_is_that_at_building(operands):
    with torch.autocast("cpu", torch.bfloat16):
        y, plain = layer(*operands), es.exp(operands[0])
    assert (y.feats.dtype, plain.dtype) == (torch.bfloat16, torch.float32)
    same_with_gradients(y.feats.float(), oracle(*operands), operands, 0.04)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_frees_memory_and_repeats_dropout(operands, reentrant):
    kept = []

    def block(feats, weight):
        h = feats * 2
        kept.append(weakref.ref(h))
        return es.dropout(layer(h, weight), 0.5).feats

    gradients = []
    for run in block, lambda *inputs: checkpoint(block, *inputs, use_reentrant=reentrant):
        torch.manual_seed(1)
        y = run(*operands)
        is_saved = kept[-1]() is not None
        y.square().sum().backward()
        gradients.append([each.grad for each in operands])
        operands[0].grad = operands[1].grad = None
        assert is_saved == (run is block)
    assert all(map(torch.equal, *gradients))


def test_a_lazy_input_of_a_checkpoint_gives_the_right_gradient_or_an_error():
    x = leaf(5)
    h = es.exp(x)
    y = checkpoint(lambda given: es.sin(given).torch(), h, use_reentrant=False) + h.torch()
    if es._torch.top_hooks is None:
        with pytest.raises(RuntimeError, match="different metadata"):
            y.sum().backward()
    else:
        same_with_gradients(y, x.exp().sin() + x.exp(), [x])


def test_saved_tensors_pass_through_hooks(operands):
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.tolist(), torch.tensor):
        y = layer(*operands).feats
    same_with_gradients(y, oracle(*operands), operands)


def test_random_ops_follow_pytorchs_seed_and_others_leave_it():
    state = torch.get_rng_state()
    es.dropout(torch.ones(9), training=False)
    assert torch.equal(state, torch.get_rng_state())
    first, second = es.rand(9).tolist(), es.rand(9).tolist()
    torch.set_rng_state(state)
    assert es.rand(9).tolist() == first != second
    assert (
        es.rand(9, generator=es.Generator(1)).tolist()
        == es.rand(9, generator=es.Generator(1)).tolist()
    )


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(clone):
    feats = torch.randn(120, 4)
    x = clone(es.SparseTensor(feats, COORDS, grid=9, items=3) * 2)
    assert (
        torch.equal(x.feats, feats * 2)
        and torch.equal(x.coords, COORDS)
        and x.shape == (3, 9, 9, 9, 4)
    )
    assert clone(es.VarLenTensor(feats, [20, 100])).seqlen == [20, 100]
    assert clone(es.masked(feats, feats > 0)).values.tolist() == feats.relu().tolist()
    assert clone(es.to_sparse(feats.relu(), "csr")).to_dense().tolist() == feats.relu().tolist()
    assert clone(es.quantize_per_tensor(feats, 0.1, 2, "qint8")).qparams.zero_points == [2]
    assert clone(es.sort(feats)).values.shape == (120, 4)
    wrapped = clone(es.Tensor(feats))
    assert wrapped.torch().zero_().sum() == 0 != feats.sum()


def test_a_result_holds_no_input():
    feats = torch.randn(120, 8)
    y = layer(feats, torch.randn(8, 3, 3, 3, 8))
    gone = weakref.ref(feats)
    del feats
    assert gone() is not None and y.feats.shape == (120, 8)
    gc.collect()
    assert gone() is None


def test_a_long_expression_can_be_freed():
    x = y = es.Tensor(leaf(2))
    for _ in range(100_000):
        y = y + x
    assert y.requires_grad
    del y


def test_evaluation_releases_the_gil():
    x, ticks, done = torch.randn(1500, 1500), [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(time.perf_counter())

    y = es.Tensor(x)
    for _ in range(6):
        y = es.linear(y, x)
    other = threading.Thread(target=tick)
    other.start()
    start = time.perf_counter()
    y.torch()
    stop = time.perf_counter()
    done.set()
    other.join()
    # A held GIL would let it run only at the two ends.
    assert sum(start < moment < stop for moment in ticks) > 4


def test_threads_share_operands(operands):
    results = []

    def work():
        for _ in range(20):
            results.append(torch.autograd.grad(layer(*operands).feats.sum(), operands[1])[0])

    threads = [threading.Thread(target=work) for _ in range(4)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert len(results) == 80 and all(torch.equal(each, results[0]) for each in results)


class Scans(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        points = torch.rand(50, 3, generator=torch.Generator().manual_seed(index))
        return es.voxelize(points, 0.25).voxels


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_loader_workers():
    expected = [Scans()[index].feats for index in range(4)]
    loader = torch.utils.data.DataLoader(
        Scans(), 2, num_workers=2, collate_fn=es.cat, multiprocessing_context="fork", timeout=120
    )
    close(torch.cat([batch.feats for batch in loader]), torch.cat(expected))


def test_torch_compile(operands):
    block = es.nn.SparseConvNeXtBlock3d(8)
    torch.nn.init.normal_(block.mlp[2].weight)

    def model(feats, weight):
        x = layer(feats.sin(), weight)
        return (weight[0, 0, 0, 0] * block(x)).feats.cos()

    same_with_gradients(
        torch.compile(model, backend="aot_eager")(*operands), model(*operands), operands
    )


def test_distributed_training():
    script = Path(__file__).with_name("distributed.py")
    assert "the ranks agree" in run_python(script)


def test_torch_compile_calls_methods():
    x, gain = es.SparseTensor(torch.randn(120, 8), COORDS), torch.randn(8)

    def model(x, gain):
        return x.replace(x.feats * 2).layer_norm(gain).lazy_feats.square().torch()

    expected = F.layer_norm(x.feats * 2, (8,), gain).square()
    close(torch.compile(model, backend="eager")(x, gain), expected)


MOVES = {
    "data": lambda t: setattr(t, "data", t.data.clone()),
    "shared": lambda t: t.share_memory_(),
    "freed": lambda t: t.untyped_storage().resize_(0),
}


@pytest.mark.parametrize("move", MOVES)
def test_an_input_that_gets_other_memory_is_never_read(move):
    t = torch.ones(100_000)
    y = es.Tensor(t) * 2
    MOVES[move](t)
    with pytest.raises(es.Error, match="other memory"):
        y.torch()

    v, u = leaf(300, 300), torch.randn(300, 600)[:, :300].detach()
    expected = u.clone()
    y = (es.Tensor(v) * u).torch()
    MOVES[move](u)
    if move == "data":
        close(torch.autograd.grad(y.sum(), v)[0], expected)
    else:
        with pytest.raises(es.Error, match="other memory"):
            y.sum().backward()


def test_writes_that_no_version_counts():
    x, layer = torch.randn(5, 4), es.freeze(torch.nn.Linear(4, 4))
    layer(es.Tensor(x)).sum().backward()
    early = layer(es.Tensor(x))
    torch.optim.Adam(layer.parameters(), 1, fused=True).step()
    close(layer(es.Tensor(x)).torch(), layer(x))
    with pytest.raises(es.Error, match="in-place"):
        early.torch()

    with torch.inference_mode():
        loaded = es.freeze(torch.nn.Linear(4, 4))
        loaded(es.Tensor(x)).torch()
        loaded.load_state_dict(layer.state_dict())
        close(loaded(es.Tensor(x)).torch(), layer(x))
        t = torch.randn(50, 7).t()
        y = es.Tensor(t) * 2
        t.relu_()
        with pytest.raises(es.Error, match="in-place"):
            y.torch()


@pytest.mark.parametrize(
    "loss",
    [
        lambda y: (torch.complex(y.detach(), y).conj() * (1 + 2j)).real.sum(),
        lambda y: torch.sgn(y).sum(),
        lambda y: F.embedding(torch.tensor([1, 1, 3]), y, sparse=True).sum(),
    ],
)
def test_gradients_that_are_negated_views_absent_or_sparse(loss):
    a = leaf(5, 4)
    (expected,) = torch.autograd.grad(loss(a * 2), a)
    close(torch.autograd.grad(loss((es.Tensor(a) * 2).torch()), a)[0], expected.to_dense() + 0)


@pytest.mark.filterwarnings("ignore")
def test_no_mode_silently_loses_a_derivative():
    a = leaf(4)
    y = es.Tensor(a) * 2
    a.requires_grad_(False)
    with pytest.raises(es.Error, match="stopped requiring"):
        y.torch()
    with pytest.raises(es.Error, match="trace"):
        torch.jit.trace(lambda t: (es.Tensor(t) * 2).torch(), a)
    with forward_ad.dual_level(), pytest.raises(es.Error, match="forward-mode"):
        (es.Tensor(forward_ad.make_dual(a, a)) * 2).torch()


@pytest.mark.parametrize("name", ["RMSNorm", "Softplus", "Mish", "ReLU6", "Hardtanh"])
@pytest.mark.parametrize("scale", [1e-3, 30])
def test_pytorchs_modules_stay_lazy(name, scale):
    module = getattr(torch.nn, name)(*{"RMSNorm": [8], "Softplus": [0.5, 2]}.get(name, []))
    feats = leaf(120, 8, scale=scale)
    same_with_gradients(module(es.SparseTensor(feats, COORDS)).feats, module(feats), [feats])


def test_a_later_batch_leaves_an_earlier_norms_gradient_alone():
    norm, feats = es.nn.SparseBatchNorm(8).eval(), leaf(120, 8)
    y = norm(es.SparseTensor(feats, COORDS)).feats
    norm.train()(es.SparseTensor(feats * 3, COORDS))
    close(torch.autograd.grad(y.sum(), feats)[0], torch.ones(120, 8))
    assert f"{es.Tensor(torch.ones(2, 3)).sum():.1f}" == "6.0" and es.Tensor(y).size(1) == 8


@pytest.mark.parametrize("shape", [(6, 4), (4, 6)])
def test_a_gradient_that_passes_through_is_not_shared_between_leaves(shape):
    a, b = (torch.zeros(6, 4, requires_grad=True) for _ in range(2))
    seed = torch.ones(shape)
    for _ in range(2):
        (es.Tensor(a) + b).reshape(shape).torch().backward(seed)
    a.grad *= 5
    assert (a.grad == 10).all()
    assert (b.grad == 2).all()
    assert (seed == 1).all()


@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize(("dim", "keepdim"), [(0, False), (-1, True), (1, False)])
def test_the_gradient_of_a_tied_extreme_goes_to_its_index(name, dim, keepdim):
    x = torch.randint(3, (5, 4, 6)).float().requires_grad_()
    ours, theirs = (getattr(library, name)(x, dim, keepdim) for library in (es, torch))
    assert torch.equal(ours.indices.torch(), theirs.indices)
    same_with_gradients(ours.values.torch(), theirs.values, [x])
