"""Holds fifty AdamW steps of the example's MinkUNet against PyTorch's, from the same start.

PyTorch's convolutions are dense, over volumes that are zero where there is no voxel.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

STEPS, WIDTH, CLASSES, LEVELS, SIDE = 50, 16, 3, 2, 12
# Rounding grows once it has tipped a ReLU: by the end PyTorch's float32 is 8e-4 from its float64.
TOLERANCES = [1e-4] * 10 + [5e-3] * (STEPS - 10)


class MinkUNet:
    """Features are [rows, channels], for the true cells of a mask. Tensors have Espalier's names
    and layouts, and are made when they are first used."""

    def __init__(self) -> None:
        self.state: dict[str, Tensor] = {}

    def weight(self, name: str, *shape: int) -> Tensor:
        if name not in self.state:
            fan_in = torch.Size(shape[1:]).numel()
            self.state[name] = (torch.randn(shape) / fan_in**0.5).requires_grad_()
        return self.state[name]

    def conv(self, name: str, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
        size = 3 if source is target else 2
        weight = self.weight(f"{name}.weight", WIDTH, size, size, size, x.shape[1])
        volume = x.new_zeros(*source.shape, x.shape[1]).index_put((source,), x).movedim(-1, 1)
        if target.numel() > source.numel():
            y = functional.conv_transpose3d(volume, weight.movedim(-1, 0), stride=2)
        else:
            y = functional.conv3d(volume, weight.movedim(-1, 1), stride=4 - size, padding=size - 2)
        return y.movedim(1, -1)[target]

    def layer(self, name: str, at: int, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
        """A convolution, and the batch norm that follows it in a Sequential."""

        def part(key: str, initial: Tensor) -> Tensor:
            return self.state.setdefault(f"{name}.{at + 1}.{key}", initial)

        part("num_batches_tracked", torch.tensor(0))
        return functional.batch_norm(
            self.conv(f"{name}.{at}", x, source, target),
            part("running_mean", torch.zeros(WIDTH)),
            part("running_var", torch.ones(WIDTH)),
            part("weight", torch.ones(WIDTH, requires_grad=True)),
            part("bias", torch.zeros(WIDTH, requires_grad=True)),
            training=True,
        )

    def __call__(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.layer("stem", 0, x, mask, mask).relu()
        skips = []
        for level in range(LEVELS):
            skips.append((x, mask))
            coarse = functional.max_pool3d(mask.float(), 2).bool()
            x, mask = self.layer(f"down.{level}", 0, x, mask, coarse).relu(), coarse
            branch = f"down.{level}.3.branch"
            inner = self.layer(branch, 0, x, mask, mask).relu()
            x = (x + self.layer(branch, 3, inner, mask, mask)).relu()
        for level in reversed(range(LEVELS)):
            skip, fine = skips[level]
            x, mask = self.layer(f"up.{level}", 0, x, mask, fine).relu(), fine
            x = self.layer(f"merge.{level}", 0, torch.cat([x, skip], 1), mask, mask).relu()
        weight = self.weight("classifier.weight", CLASSES, WIDTH)
        return x @ weight.T + self.weight("classifier.bias", CLASSES)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    data = {"class_weights": torch.tensor([0.5, 1.0, 2.0])}
    masks = [torch.rand(2, SIDE, SIDE, SIDE) < 0.1 + 0.004 * step for step in range(STEPS)]
    for step, mask in enumerate(masks):
        data[f"coords.{step}"] = mask.nonzero().int().contiguous()
        data[f"feats.{step}"] = feats = torch.randn(int(mask.sum()), 3)
        data[f"labels.{step}"] = feats.argmax(1).where(torch.rand(len(feats)) < 0.9, -100)

    model = MinkUNet()
    model(data["feats.0"], masks[0])
    with tempfile.TemporaryDirectory() as folder:
        start, batches = Path(folder, "start"), Path(folder, "batches")
        save_file(model.state, start)
        save_file(data, batches)
        output = subprocess.check_output([sys.argv[1], start, batches], text=True)
    ours = [float(line) for line in output.split()]

    parameters = [tensor for tensor in model.state.values() if tensor.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=2e-3, weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 60)
    theirs = []
    for step, mask in enumerate(masks):
        logits = model(data[f"feats.{step}"], mask)
        loss = functional.cross_entropy(logits, data[f"labels.{step}"], data["class_weights"])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        scheduler.step()
        theirs.append(loss.item())

    gaps = [abs(a - b) / b for a, b in zip(ours, theirs, strict=True)]
    for step in (0, 1, 9, 24, STEPS - 1):
        print(f"step {step + 1}: {ours[step]:.6f}, and in PyTorch {theirs[step]:.6f}")
    print(f"the largest relative gap is {max(gaps):.2g}")
    for step, (gap, tolerance) in enumerate(zip(gaps, TOLERANCES, strict=True), 1):
        if not gap < tolerance:
            sys.exit(f"at step {step} the gap is {gap:.2g}, which is more than {tolerance}")


if __name__ == "__main__":
    main()
