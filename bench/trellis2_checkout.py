"""Imports TRELLIS.2's own pipelines on a CPU, with plain PyTorch in place of its GPU packages."""

import importlib
import itertools
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from checkouts import skip_initialisers
from pointcept import AttributeDict
from torch import Tensor
from torch.nn import functional
from torch_convs import Eager


def convolve(
    feats: Tensor, coords: Tensor, shape: Any, weight: Tensor, bias: Tensor, cached: Any, _: Any
) -> tuple[Tensor, Eager]:
    voxels = cached or Eager(coords, shape[0], shape[-3:])
    return voxels.subm(feats, weight, bias), voxels


def attend(q: Tensor, k: Tensor, v: Tensor, q_ends: Tensor, k_ends: Tensor, *_: int) -> Tensor:
    """PyTorch's flash kernel, on each item."""
    items = zip(itertools.pairwise(q_ends), itertools.pairwise(k_ends), strict=True)
    results = []
    for (a, b), (c, d) in items:
        parts = [x.transpose(0, 1)[None] for x in (q[a:b], k[c:d], v[c:d])]
        results.append(functional.scaled_dot_product_attention(*parts)[0].transpose(0, 1))
    return torch.cat(results)


class HashMap:
    """The two functions of o-voxel's extension that its conversion to triangles calls."""

    def hashmap_insert_3d_idx_as_val_cuda(self, _: Any, __: Any, coords: Tensor, *___: int) -> None:
        self.rows = {tuple(voxel): row for row, voxel in enumerate(coords.tolist())}

    def hashmap_lookup_3d_cuda(self, _: Any, __: Any, coords: Tensor, *___: int) -> Tensor:
        return torch.tensor([self.rows.get(tuple(voxel), -1) for voxel in coords.tolist()])


def normalize(mean: list[float], std: list[float]) -> Any:
    return lambda x: (x - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]


def load(root: Path) -> SimpleNamespace:
    """Returns its `models`, its two pipelines' classes, and o-voxel's converters."""
    os.environ.update(
        ATTN_BACKEND="sdpa", SPARSE_ATTN_BACKEND="flash_attn", SPARSE_CONV_BACKEND="flex_gemm"
    )
    torch.Tensor.cuda = lambda self: self
    if not hasattr(transformers.DINOv3ViTModel, "layer"):  # Version 5 moved them.
        transformers.DINOv3ViTModel.layer = property(lambda self: self.model.layer)
        transformers.DINOv3ViTModel.rope_embeddings = property(lambda self: self.rotary_emb)

    skip_initialisers(root, "trellis2", "trellis2.pipelines", "trellis2.utils")
    skip_initialisers(root / "o-voxel", "o_voxel", "o_voxel.convert")
    modules: dict[str, Any] = sys.modules
    modules["o_voxel"]._C = HashMap()
    convert = modules["o_voxel"].convert = modules["o_voxel.convert"]
    grids = importlib.import_module("o_voxel.convert.flexible_dual_grid")
    convert.flexible_dual_grid_to_mesh = lambda *grid, **where: (grid, where)

    spconv = SimpleNamespace(
        set_algorithm=id, set_hashmap_ratio=id, sparse_submanifold_conv3d=convolve
    )
    modules["flex_gemm"] = SimpleNamespace(ops=SimpleNamespace(spconv=spconv))
    modules["flex_gemm.ops.spconv"] = spconv
    modules["flash_attn"] = SimpleNamespace(
        flash_attn_varlen_func=attend,
        flash_attn_varlen_kvpacked_func=lambda q, kv, *rest: attend(q, *kv.unbind(1), *rest),
        flash_attn_varlen_qkvpacked_func=lambda x, ends, _: attend(*x.unbind(1), ends, ends),
    )
    modules["easydict"] = SimpleNamespace(EasyDict=AttributeDict)
    modules["trellis2.representations"] = SimpleNamespace(
        Mesh=lambda grid, where: SimpleNamespace(
            grid=grid, where=where, vertices=None, faces=None, fill_holes=lambda: None
        ),
        MeshWithVoxel=lambda *_, **parts: parts,
    )
    modules["trellis2.pipelines.rembg"] = SimpleNamespace(Absent=lambda: None)
    modules["nvdiffrast"] = SimpleNamespace(torch=None)
    for unused in ("cumesh", "cv2", "nvdiffrast.torch"):
        modules[unused] = SimpleNamespace()
    # transformers has been imported by now, and would take this for the real one.
    modules["torchvision"] = SimpleNamespace(
        transforms=SimpleNamespace(Compose=lambda steps: steps[0], Normalize=normalize)
    )
    image = importlib.import_module("trellis2.pipelines.trellis2_image_to_3d")
    texturing = importlib.import_module("trellis2.pipelines.trellis2_texturing")
    del modules["torchvision"]
    return SimpleNamespace(
        models=importlib.import_module("trellis2.models"),
        ImageTo3D=image.Trellis2ImageTo3DPipeline,
        Texturing=texturing.Trellis2TexturingPipeline,
        convert=convert,
        to_triangles=grids.flexible_dual_grid_to_mesh,
    )
