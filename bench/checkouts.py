"""Pointcept's and OpenPCDet's own models, from their checkouts, on whichever spconv imports.

Only the models' files are run. Packages that they import and do not need on a CPU are stood in for.
"""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pointcept as stand_ins
import torch
from torch import Tensor

# A model, and a function that runs it on (features, coordinates) and gives rows in a fixed order.
Loaded = tuple[Any, Callable[[Tensor, Tensor], Tensor]]

CHANNELS = 4


def skip_initialisers(root: Path, *packages: str) -> None:
    """These packages would import every model in the repository."""
    for name in packages:
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(root.joinpath(*name.split(".")))]


def from_pointcept(root: Path, name: str) -> Loaded:
    skip_initialisers(root, "pointcept", "pointcept.models", "pointcept.models.sparse_unet")
    skip_initialisers(root, "pointcept.models.point_transformer_v3")
    modules: dict[str, Any] = sys.modules
    modules["addict"] = SimpleNamespace(Dict=stand_ins.AttributeDict)
    modules["torch_scatter"] = SimpleNamespace(segment_csr=stand_ins.segment_csr)
    modules["torch_geometric.utils"] = SimpleNamespace(scatter=None)
    modules["timm.layers"] = SimpleNamespace(
        DropPath=stand_ins.DropPath, trunc_normal_=torch.nn.init.trunc_normal_
    )
    modules["pointcept.engines.hooks"] = SimpleNamespace(HookBase=object)
    modules["pointcept.models.point_prompt_training"] = SimpleNamespace(PDNorm=None)
    if importlib.util.find_spec("flash_attn") is None:
        modules["flash_attn"] = SimpleNamespace(
            flash_attn_varlen_qkvpacked_func=stand_ins.patch_attention
        )
    if name == "SpUNet":
        source = importlib.import_module("pointcept.models.sparse_unet.spconv_unet_v1m1_base")
        model = source.SpUNetBase(CHANNELS, 20)
    else:
        source = importlib.import_module(
            "pointcept.models.point_transformer_v3.point_transformer_v3m1_base"
        )
        patches = {"enc_patch_size": (1024,) * 5, "dec_patch_size": (1024,) * 4}
        model = source.PointTransformerV3(CHANNELS, drop_path=0, **patches)
        for module in model.modules():
            module.shuffle_orders = False

    def run(feats: Tensor, coords: Tensor) -> Tensor:
        cells, offset = coords[:, 1:], torch.bincount(coords[:, 0]).cumsum(0)
        result = model(
            {"feat": feats, "grid_coord": cells, "coord": cells.float(), "offset": offset}
        )
        return result if name == "SpUNet" else result.feat

    return model, run


def from_openpcdet(root: Path, name: str) -> Loaded:
    """KITTI's grid, of 5 × 5 × 10 cm."""
    skip_initialisers(root, "pcdet", "pcdet.utils", "pcdet.models", "pcdet.models.backbones_3d")
    sys.modules["SharedArray"] = ModuleType("SharedArray")
    file = "spconv_unet" if name == "UNetV2" else "spconv_backbone"
    source = importlib.import_module(f"pcdet.models.backbones_3d.{file}")
    geometry = {"voxel_size": [0.05, 0.05, 0.1], "point_cloud_range": [0, -40, -3, 70.4, 40, 1]}
    model = getattr(source, name)({}, CHANNELS, np.array([1408, 1600, 40]), **geometry)

    def run(feats: Tensor, coords: Tensor) -> Tensor:
        batch = model(
            {"voxel_features": feats, "voxel_coords": coords, "batch_size": int(coords[-1, 0]) + 1}
        )
        if name == "UNetV2":
            return batch["point_features"]
        result = batch["encoded_spconv_tensor"]
        return result.features[
            (result.indices.long() << torch.tensor([36, 24, 12, 0])).sum(1).argsort()
        ]

    return model, run
