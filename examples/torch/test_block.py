"""The installed extension against PyTorch. scripts/test-torch runs this."""

import copy
import gc
import os
import re
import subprocess
import sys
import tempfile
import unittest
import weakref
from pathlib import Path

import torch
from espalier_torch import ConvNeXtBlock, Error, Voxels, stats
from plain import neighbor_pairs, plain_block, plain_conv
from torch import Tensor
from torch.testing import assert_close
from train import CHANNELS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIDE = 7


class BlockTest(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(1)
        self.coords = (torch.rand(2, SIDE, SIDE, SIDE) < 0.4).nonzero().int().to(DEVICE)
        self.voxels, self.pairs = Voxels(self.coords), neighbor_pairs(self.coords)
        self.block = ConvNeXtBlock(CHANNELS).to(DEVICE)
        with torch.no_grad():
            for parameter in self.block.parameters():
                parameter += 0.1 * torch.randn_like(parameter)
        self.x = self.noise(len(self.coords), CHANNELS).requires_grad_()

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=DEVICE)

    def check(self, x: Tensor, of_result: Tensor) -> None:
        """The result and every gradient, against plain PyTorch in float64."""
        answers = []
        exact = copy.deepcopy(self.block).double()
        wide = x.detach().double().requires_grad_(x.requires_grad)
        for y, leaves in (
            (self.block(x, self.voxels), [x, *self.block.parameters()]),
            (plain_block(exact, wide, self.pairs), [wide, *exact.parameters()]),
        ):
            wanted = [leaf for leaf in leaves if leaf.requires_grad]
            answers.append([y, *torch.autograd.grad(y, wanted, of_result.to(y))])
        for got, want in zip(*answers, strict=True):
            assert_close(got, want.float(), rtol=1e-5, atol=1e-5 * want.abs().max().item())

    def test_the_plain_convolution_is_pytorchs(self) -> None:
        block, x, where = self.block.double(), self.x.double(), self.coords.long().unbind(1)
        dense = x.new_zeros(2, SIDE, SIDE, SIDE, CHANNELS).index_put(where, x).movedim(-1, 1)
        want = torch.conv3d(dense, block.conv.weight.movedim(-1, 1), block.conv.bias, padding=1)
        assert_close(plain_conv(block, x, self.pairs), want.movedim(1, -1)[where])

    def test_result_and_gradients(self) -> None:
        self.check(self.x, torch.randn_like(self.x))
        with torch.no_grad():
            y = self.block(self.x, self.voxels)
            assert_close(y, plain_block(self.block, self.x, self.pairs), rtol=1e-5, atol=1e-5)

    def test_frozen_operands(self) -> None:
        self.block.conv.requires_grad_(False)
        self.check(self.x.detach(), torch.randn_like(self.x))

    def test_strided_and_misaligned_operands(self) -> None:
        rows = len(self.x)
        shifted = self.noise(rows * CHANNELS + 1)[1:].view(rows, CHANNELS)
        self.check(shifted.requires_grad_(), self.noise(1, 1).expand(rows, CHANNELS))
        self.check(self.noise(CHANNELS, rows).T.requires_grad_(), self.noise(rows, 40)[:, 3:19])

    def test_an_optimiser_changes_the_weights_in_place(self) -> None:
        optimizer = torch.optim.AdamW(self.block.parameters(), lr=0.05)
        for _ in range(3):
            optimizer.zero_grad()
            self.block(self.x, self.voxels).square().mean().backward()
            optimizer.step()
            self.check(self.x, torch.randn_like(self.x))

    def test_maps_are_kept_and_inference_is_fused(self) -> None:
        self.block(self.x, self.voxels).sum().backward()
        self.coords.zero_()
        before = stats()
        self.check(self.x, torch.randn_like(self.x))
        self.assertEqual(stats()["map_builds"], before["map_builds"])
        before = stats()
        with torch.no_grad():
            self.block(self.x, self.voxels)
        # Three launches pack the weights.
        self.assertLessEqual(stats()["launches"] - before["launches"], 4 if DEVICE == "cpu" else 6)

    def test_operands_are_shared_until_the_backward_pass(self) -> None:
        x = 2 * self.x
        storage = weakref.ref(x.untyped_storage())
        y = self.block(x, self.voxels)
        # PyTorch cannot resize memory that is not its own.
        self.assertFalse(y.untyped_storage().resizable())
        del x
        self.assertIsNotNone(storage())
        y.sum().backward()
        gc.collect()
        self.assertIsNone(storage())

    def test_changes_in_place_follow_pytorchs_rules(self) -> None:
        y = self.block(self.x, self.voxels).relu_().sum()
        want = torch.autograd.grad(plain_block(self.block, self.x, self.pairs).relu().sum(), self.x)
        for _ in range(2):
            got = torch.autograd.grad(y, self.x, retain_graph=True)
            assert_close(got, want, rtol=1e-4, atol=1e-4)
        with torch.no_grad():
            self.block.conv.weight.mul_(2)
        with self.assertRaisesRegex(RuntimeError, "modified by an inplace operation"):
            y.backward()

    def test_no_voxels(self) -> None:
        y = self.block(self.x[:0], Voxels(self.coords[:0]))
        self.assertEqual(y.shape, (0, CHANNELS))
        y.sum().backward()
        for parameter in self.block.parameters():
            assert_close(parameter.grad, torch.zeros_like(parameter))

    def test_refusals(self) -> None:
        with self.assertRaisesRegex(Error, "5 rows"):
            self.block(self.x[:5], self.voxels)
        with self.assertRaisesRegex(Error, "bits 64"):
            self.block(self.x.double(), self.voxels)
        with self.assertRaisesRegex(Error, "coalesce"):
            Voxels(self.coords[[0, 0]])


class DistributedTest(unittest.TestCase):
    def train(self, *launcher: str) -> tuple[list[float], dict[str, Tensor]]:
        device = "cuda" if torch.cuda.device_count() >= 2 else "cpu"
        with tempfile.TemporaryDirectory() as folder:
            script, weights = Path(__file__).with_name("train.py"), Path(folder, "weights.pt")
            done = subprocess.run(
                [sys.executable, *launcher, str(script), f"--device={device}", f"--save={weights}"],
                env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
                capture_output=True,
                text=True,
                timeout=600,
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            losses = [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]
            return losses, torch.load(weights)

    def test_two_processes_match_one_on_the_joined_batch(self) -> None:
        losses, weights = self.train()
        self.assertLess(losses[-1], 0.7 * losses[0])
        loopback = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
        shared = self.train("-m", "torch.distributed.run", "--nproc-per-node=2", *loopback)
        assert_close(shared, (losses, weights), rtol=1e-4, atol=1e-5)


if __name__ == "__main__":
    unittest.main()
