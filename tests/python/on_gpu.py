"""The package on a GPU: with PyTorch's CUDA if it has that, and else with standin_host.py.

It needs only unittest, since scripts/gpu-check runs it where nothing can be installed.
"""

import unittest
from contextlib import contextmanager

import espalier as es
import espalier._torch
import espalier.compat.spconv.pytorch as spconv
import torch
from support import GRID, close, cloud, leaf, same_with_gradients, subm_conv
from torch.nn import functional as F


class TorchHost:
    def upload(self, tensor):
        # The copy waits behind this, so a kernel on any other stream would come too early.
        torch.cuda._sleep(20_000_000)
        return tensor.pin_memory().cuda(non_blocking=True)

    @contextmanager
    def side_stream(self):
        with torch.cuda.stream(torch.cuda.Stream()):
            yield

    def set_tf32(self, on):
        torch.backends.cuda.matmul.allow_tf32 = on

    def in_use(self):
        return torch.cuda.memory_allocated()


IS_TORCH = torch.cuda.is_available()
if IS_TORCH:
    host = TorchHost()
else:
    from standin_host import Host

    host = Host()
    es._native._set_gpu(host)


class OnGpu(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.coords, self.feats, self.weight = (
            cloud(),
            leaf(120, 16),
            leaf(16, 3, 3, 3, 16, scale=0.1),
        )
        self.expected = F.silu(subm_conv(self.feats, self.coords, self.weight))

    def uploaded(self):
        return [host.upload(each.detach()) for each in (self.feats, self.coords, self.weight)]

    def test_it_runs_on_the_current_stream(self):
        for _ in range(2):
            with host.side_stream():
                feats, coords, weight = self.uploaded()
                x = es.SparseTensor(feats, coords)
                y = es.silu(es.subm_conv(x, weight))
                close(y.feats.cpu(), self.expected)
                # Nothing waits for the host between this copy and the kernel.
                close(
                    (x.replace(host.upload(self.expected.detach())) * 2).feats.cpu(),
                    self.expected * 2,
                )
                self.assertTrue(torch.equal(y.coords.cpu(), self.coords))

    def test_results_are_the_hosts_memory_and_are_not_copied(self):
        x = es.Tensor(host.upload(self.feats.detach()))
        es.exp(x).torch()
        before, launches = host.in_use(), es.stats().launches
        result = es.exp(x).torch()
        self.assertEqual(es.stats().launches, launches + 1)
        self.assertGreater(host.in_use(), before)
        if IS_TORCH:
            result.record_stream(torch.cuda.Stream())
        close(result.cpu(), self.feats.exp())
        del result
        es.synchronize("cuda")
        es.zeros(1)
        self.assertEqual(host.in_use(), before)

    def test_gradients_cross_devices(self):
        with host.side_stream():
            x = es.SparseTensor(self.feats, self.coords).cuda()
            y = es.silu(es.subm_conv(x, es.Tensor(self.weight).cuda())).cpu()
            same_with_gradients(y.feats, self.expected, [self.feats, self.weight])

    def test_tf32_follows_the_hosts_flag(self):
        x, weight = host.upload(torch.full((64, 64), 1 + 2**-12)), host.upload(torch.eye(64))
        exact = es.linear(x, weight)
        host.set_tf32(True)
        try:
            rounded = es.linear(x, weight)
        finally:
            host.set_tf32(False)
        self.assertEqual((exact[0, 0].item(), rounded[0, 0].item()), (1 + 2**-12, 1))

    @unittest.skipIf(IS_TORCH, "it would fill the GPU")
    def test_running_out_of_memory(self):
        y = es.exp(host.upload(self.feats.detach()))
        host.is_full = True
        try:
            self.assertRaises(es.OutOfMemoryError, y.torch)
        finally:
            host.is_full = False
        close(y.torch().cpu(), self.feats.exp())

    def test_pytorchs_view_of_a_block_owns_it(self):
        gpu = espalier._torch.Gpu()
        if not IS_TORCH:
            gpu.device = lambda index: torch.device("cpu")
        block = gpu.allocate(64, 0)
        view = gpu.view(block, (2, 3), "float16")
        self.assertEqual(
            (view.data_ptr(), view.stride(), view._base), (block.data_ptr(), (3, 1), None)
        )
        self.assertEqual(gpu.view(block, (), "int64").shape, ())

    @unittest.skipUnless(IS_TORCH, "PyTorch's autograd needs its own CUDA tensors")
    def test_training(self):
        layer = spconv.SubMConv3d(16, 16, 3, bias=False).cuda()
        layer.weight.data.copy_(self.weight)
        model = spconv.SparseSequential(layer, torch.nn.SiLU())
        wanted = torch.autograd.grad(self.expected.square().sum(), self.weight)[0]
        for half, tolerance in (False, 1e-3), (True, 0.1):
            with host.side_stream():
                x = spconv.SparseConvTensor(*self.uploaded()[:2], GRID, 2)
                with torch.autocast("cuda", enabled=half):
                    y = torch.utils.checkpoint.checkpoint(model, x, use_reentrant=False).features
                self.assertEqual(y.dtype, torch.float16 if half else torch.float32)
                close(
                    torch.autograd.grad(y.float().square().sum(), layer.weight)[0].cpu(),
                    wanted,
                    tolerance,
                )


if __name__ == "__main__":
    unittest.main()
