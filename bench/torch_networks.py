"""The peers of networks.cpp. Each takes the weights and the inputs that Espalier ran with."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch_convs import Eager
from torch_models import Decoder, FlowBlock, Tensors, norm_silu
from torch_workloads import Peers, Run, Scene

Network = Callable[[Tensors, Scene, type[Eager], bool], Run]


def train_step(case: Tensors, scene: Scene, convolution: type[Eager], compiled: bool) -> Run:
    """With float32 weights that are cast in each step, as under autocast."""
    count = sum(name.startswith("weight.") for name in case)
    layers = [
        [case[f"{part}.{i}"].float().clone().requires_grad_() for part in ("weight", "bias")]
        for i in range(count)
    ]
    optimizer = torch.optim.AdamW([leaf for layer in layers for leaf in layer], fused=True)
    activate = torch.compile(norm_silu) if compiled else norm_silu

    def run() -> Tensor:
        voxels, h = convolution(scene.coords, scene.items, scene.grid), case["feats"]
        with torch.enable_grad():
            for weight, bias in layers:
                h = h + voxels.subm(activate(h, None, None, 1e-5), weight.to(h), bias.to(h))
            loss = h.float().square().mean()
            optimizer.zero_grad()
            loss.backward()
        optimizer.step()
        return loss.detach()

    return run


def backbone(case: Tensors, _: Scene, convolution: type[Eager], compiled: bool) -> Run:
    layers = [
        [case[f"{part}.{i}"] for part in ("weight", "bias")]
        + [case[f"{part}.{i}"].tolist() for part in ("stride", "padding")]
        for i in range(sum(name.startswith("weight.") for name in case))
    ]
    grid = case["grid"].tolist()

    def run() -> Tensor:
        voxels, x = convolution(case["coords"], 1, grid), case["feats"]
        for weight, bias, stride, padding in layers:
            if stride == [1, 1, 1]:
                x = voxels.subm(x, weight, bias)
            else:
                x, voxels = voxels.strided(x, weight, bias, stride, padding)
            x = x.relu_()
        view = x.new_zeros(1, x.shape[1], *reversed(voxels.grid))
        item, along_x, along_y, along_z = voxels.coords.long().unbind(1)
        view[item, :, along_z, along_y, along_x] = x
        return view.flatten(1, 2)

    return run


def decoder(case: Tensors, _: Scene, convolution: type[Eager], compiled: bool) -> Run:
    return partial(Decoder(case, convolution, compiled), case)


def flow(case: Tensors, _: Scene, convolution: type[Eager], compiled: bool) -> Run:
    block = FlowBlock(case)
    return partial(torch.compile(block) if compiled else block, case)


def peers_of(name: str, network: Network, left_out: tuple[str, ...], scene: Scene) -> Peers:
    case = scene.case(name)
    peers: Peers = {
        peer: partial(network, case, scene, convolution, False)
        for peer, convolution in scene.convolutions.items()
    }
    peers["compiled"] = partial(network, case, scene, scene.best_convolution, True)
    return {peer: prepare for peer, prepare in peers.items() if peer not in left_out}


# Each name has its network, and the peers that have nothing to add to it.
NETWORKS: dict[str, Callable[[Scene], Peers]] = {
    name: partial(peers_of, name, network, left_out)
    for name, network, left_out in (
        ("train_step", train_step, ()),
        ("backbone", backbone, ("FlexGEMM", "compiled")),
        ("decoder", decoder, ()),
        ("flow4096", flow, ("spconv", "FlexGEMM")),
        ("flow16384", flow, ("spconv", "FlexGEMM")),
    )
}
