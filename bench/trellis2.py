#!/usr/bin/env python3
"""Run both of TRELLIS.2's pipelines beside ours, on the CPU in float32, and compare every stage.

Both sides read one folder of random weights, and get the same picture and noise. Each stage gets
its own side's earlier results. The networks are tiny, unless --published gives them the published
widths. The flows then have 2 blocks of 30, and the run needs 9 GB of files and 18 GB of memory.
"""

import argparse
import contextlib
import io
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
import trellis2_checkout
import trimesh
from espalier.models import trellis
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch_timing import keep_freed_memory

CONFIGS = Path(__file__).parents[1] / "examples/trellis/configs"
TOLERANCE = 2e-3
SEED = 42


def shrunk(name: str, config: dict[str, Any], published: bool) -> dict[str, Any]:
    """The published arguments in float32. Their pipelines need VAEs of five levels."""
    args = config["args"] | {"dtype": "float32"} if "flow" in name else config["args"]
    if "flow" in name:
        args["num_blocks"] = 2
        if not published:
            args |= {"model_channels": 24, "num_heads": 2, "cond_channels": 8, "mlp_ratio": 2}
        return config | {"args": args}
    args["use_fp16"] = False
    if not published and name == "structure_decoder":
        args["channels"] = [16, 8, 8]
    elif not published:
        args |= {"model_channels": [16] * 5, "num_blocks": [min(n, 1) for n in args["num_blocks"]]}
    return config | {"args": args}


def write_weights(theirs: Any, folder: Path, published: bool) -> None:
    torch.manual_seed(0)
    pipeline = json.loads((CONFIGS / "full/pipeline.json").read_text())
    pipeline["args"]["rembg_model"] = {"name": "Absent", "args": {}}
    pipeline["args"]["low_vram"] = False
    pipeline["args"]["image_cond_model"]["args"]["model_name"] = str(folder / "image_encoder")
    for sampler in ("sparse_structure", "shape_slat", "tex_slat"):
        pipeline["args"][f"{sampler}_sampler"]["params"]["steps"] = 4
    (folder / "pipeline.json").write_text(json.dumps(pipeline))

    for name in sorted(set(pipeline["args"]["models"].values())):
        config = shrunk(name, json.loads((CONFIGS / f"full/{name}.json").read_text()), published)
        (folder / f"{name}.json").write_text(json.dumps(config))
        model = getattr(theirs.models, config["name"])(**config["args"])
        for key, values in model.named_parameters():
            spread = 0.1 if values.ndim < 2 else 0.5 / values[0].numel() ** 0.5
            values += spread * torch.randn_like(values)
            if "to_subdiv" in key:  # A surface's voxel has about four children.
                values *= 0.1 * (key.endswith("weight"))
        state = {
            key: x.contiguous() for key, x in model.state_dict().items() if key != "rope_phases"
        }
        save_file(state, folder / f"{name}.safetensors")

    size = "full" if published else "small"
    config = json.loads((CONFIGS / size / "image_encoder/config.json").read_text())
    del config["model_type"]
    encoder = transformers.DINOv3ViTModel(transformers.DINOv3ViTConfig(**config))
    encoder.save_pretrained(folder / "image_encoder")


def thin_structure(pipeline: Any, folder: Path, picture: Image.Image, cells: int) -> None:
    """Random weights mark half of the cells. This lowers a bias until about `cells` remain."""
    decoder = pipeline.models["sparse_structure_decoder"]
    logits: list[Tensor] = []
    with decoder.register_forward_hook(lambda _, __, result: logits.append(result)):
        torch.manual_seed(SEED)
        pipeline.sample_sparse_structure(
            pipeline.get_cond([pipeline.preprocess_image(picture)], 512), 32
        )
    decoder.out_layer[2].bias -= logits[0].flatten().topk(cells).values[-2:].mean()
    save_file(decoder.state_dict(), folder / "structure_decoder.safetensors")


class Record:
    """The results and the seconds of some methods of an object, in the order of their calls."""

    def __init__(self, owner: Any, *names: str) -> None:
        self.results: dict[str, list[Any]] = {name: [] for name in names}
        self.seconds: dict[str, list[float]] = {name: [] for name in names}
        for name in names:
            setattr(owner, name, self.wrapped(name, getattr(owner, name)))

    def wrapped(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            start = time.perf_counter()
            self.results[name].append(method(*args, **options))
            self.seconds[name].append(time.perf_counter() - start)
            return self.results[name][-1]

        return call


class OurRun:
    """Runs a method twice, since the first run compiles kernels and packs weights."""

    def __init__(self, method: Callable[..., Any], grid_first: bool) -> None:
        self.seconds: dict[str, float] = {}
        self.grid_first = grid_first
        with tempfile.TemporaryDirectory() as folder:
            for resume_folder in (folder, None):
                torch.manual_seed(SEED)
                self.draws = 0
                self.result = method(
                    noise=self.noise, progress=self.time, resume_folder=resume_folder
                )
            self.stages = {path.stem: load_file(path) for path in Path(folder).iterdir()}

    def noise(self, tokens: int, channels: int) -> Tensor:
        """TRELLIS.2 draws the structure's noise with its channels first."""
        self.draws += 1
        is_grid = self.grid_first and self.draws == 1
        return torch.randn(channels, tokens).T if is_grid else torch.randn(tokens, channels)

    def time(self, stage: str, done: int, total: int) -> None:
        if done == 0:
            self.start = time.perf_counter()
        self.seconds[stage.split(",")[0]] = time.perf_counter() - self.start


def in_order(coords: Any, feats: Any) -> tuple[Tensor, Tensor]:
    keys = (torch.as_tensor(coords)[:, -3:].long() << torch.tensor([32, 16, 0])).sum(1)
    return keys.sort().values, torch.as_tensor(feats)[keys.argsort()].float()


def report(stage: str, ours: Tensor, theirs: Tensor, seconds: tuple[float, float] | None) -> None:
    error = float((ours.float() - theirs).abs().max() / theirs.float().square().mean().sqrt())
    times = f"{seconds[0]:8.2f} {seconds[1]:8.2f} {seconds[1] / seconds[0]:6.2f}" if seconds else ""
    print(f"{stage:26} {len(ours):8} {error:10.1e} {times}", flush=True)
    if not error < TOLERANCE:
        raise SystemExit(f"{stage}: the results differ")


def report_voxels(stage: str, ours: Any, theirs: Any, seconds: tuple[float, float] | None) -> None:
    """Each side is (coords, feats). Rounding decides a subdivision whose logit is nearly 0, and the
    voxels near it then differ. So one voxel in a hundred may be absent, or have any value."""
    (keys, a), (others, b) = in_order(*ours), in_order(*theirs)
    a, b = a[torch.isin(keys, others)], b[torch.isin(others, keys)]
    count = max(len(keys), len(others))
    if not torch.equal(keys, others):
        print(f"{stage}: {count - len(a)} of {count} voxels are on one side only")
        best = (a - b).abs().amax(1).topk(int(0.99 * count), largest=False).indices
        a, b = a[best], b[best]
    report(stage, a, b, seconds)


def compare_triangles(theirs: Any, decoded: Any, voxels: Any) -> None:
    points, faces = theirs.to_triangles(*decoded.grid, **decoded.where)
    centres = points[faces.long()].mean(1)[:, [0, 2, 1]] * torch.tensor([1, 1, -1])
    mesh = trellis.to_mesh(voxels, faces=10**8, texture_size=4096, repair=False)
    ours = torch.from_numpy(mesh.vertices[mesh.faces].mean(1))[:: len(mesh.faces) // 500 + 1]
    gaps = torch.stack([(centres - centre).norm(dim=1).min() for centre in ours])
    share = float((gaps * voxels.resolution < 0.01).float().mean())
    print(f"{'triangles':26} {len(mesh.faces):8}   {share:.1%} are among their {len(faces)}")
    if share < 0.99 or abs(len(mesh.faces) / len(faces) - 1) > 0.01:
        raise SystemExit("the meshes differ")


def image_to_3d(theirs: Any, folder: Path, picture: Image.Image, options: Any) -> None:
    pipeline = theirs.ImageTo3D.from_pretrained(str(folder))
    thin_structure(pipeline, folder, picture, 800 if options.published else 24)
    kind = "512" if options.published else "1024_cascade"
    first = "sample_shape_slat" if options.published else "sample_shape_slat_cascade"
    later = "sample_tex_slat", "decode_shape_slat", "decode_tex_slat"
    record = Record(pipeline, "get_cond", "sample_sparse_structure", first, *later)
    decoding = Record(pipeline.models["sparse_structure_decoder"], "forward")
    pipeline.run(picture, seed=SEED, pipeline_type=kind)
    del pipeline
    got, took = record.results, {name: sum(each) for name, each in record.seconds.items()}

    own = trellis.Pipeline(folder, device="cpu", keep_models=True, memory_gb=options.memory)
    ours = OurRun(lambda **hooks: own.image_to_3d(picture, type=kind, **hooks), grid_first=True)
    tier, voxels, spent = kind.split("_")[0], ours.result.voxels, ours.seconds
    features = torch.from_numpy(ours.result.features[f"cond_{tier}"][0])
    report(
        "picture",
        features,
        got["get_cond"][-1]["cond"][0],
        (spent["encoding the picture"], took["get_cond"]),
    )
    decoder_took = decoding.seconds["forward"][0]
    cells, their_cells = torch.from_numpy(ours.result.cells), got["sample_sparse_structure"][0]
    flow_took = took["sample_sparse_structure"] - decoder_took
    report("structure flow", cells, their_cells, (spent["sampling structure"], flow_took))
    report("structure decoder", cells, their_cells, (spent["decoding structure"], decoder_took))

    shape = got[first][0] if options.published else got[first][0][0]
    for name, slat, method in (("shape", shape, first), ("tex", got[later[0]][0], later[0])):
        seconds = spent[f"sampling {name}_{tier}"], took[method]
        report_voxels(
            f"{name} flow", latent(folder, ours, name, tier), (slat.coords, slat.feats), seconds
        )

    (decoded,), _ = got["decode_shape_slat"][0]
    coords, vertices, intersected, quad_lerp = decoded.grid
    seconds = spent["decoding shape"], took["decode_shape_slat"]
    surface = np.c_[voxels.vertices, voxels.quad_lerp]
    report_voxels(
        "shape decoder",
        (voxels.coords, surface),
        (coords, torch.cat([vertices, quad_lerp], 1)),
        seconds,
    )
    material = got["decode_tex_slat"][0]
    seconds = spent["decoding texture"], took["decode_tex_slat"]
    report_voxels(
        "texture decoder",
        (voxels.coords, voxels.material),
        (material.coords, material.feats),
        seconds,
    )
    compare_triangles(theirs, decoded, voxels)


def latent(folder: Path, ours: OurRun, kind: str, tier: str) -> tuple[Tensor, Tensor]:
    scale = json.loads((folder / "pipeline.json").read_text())["args"][f"{kind}_slat_normalization"]
    saved = ours.stages[f"{kind}_{tier}_latent"]
    return saved["latent.coords"], saved["latent"] * torch.tensor(scale["std"]) + torch.tensor(
        scale["mean"]
    )


def texture(theirs: Any, folder: Path, picture: Image.Image, options: Any) -> None:
    """o-voxel's converter is compiled code, so both sides get our dual grid."""
    ring = trimesh.creation.torus(1, 0.09 if options.published else 0.02)
    mesh = trellis.SourceMesh(ring.vertices, ring.faces)
    grid = trellis.voxelize(mesh, 512)
    cells = torch.from_numpy(grid.coords[:, 1:])
    converted = (
        cells,
        (cells + torch.from_numpy(grid.vertices)) / 512,
        torch.from_numpy(grid.intersected),
    )
    theirs.convert.mesh_to_flexible_dual_grid = lambda *_, **__: converted
    pipeline = theirs.Texturing.from_pretrained(str(folder))
    pipeline.postprocess_mesh = lambda *_: None
    record = Record(pipeline, "encode_shape_slat", "sample_tex_slat", "decode_tex_slat")
    pipeline.run(ring, picture, seed=SEED, resolution=512)
    del pipeline

    own = trellis.Pipeline(folder, device="cpu", keep_models=True, memory_gb=options.memory)
    ours = OurRun(lambda **hooks: own.texture(mesh, picture, type="512", **hooks), grid_first=False)
    encoded, voxels = ours.stages["encoded_shape"], ours.result.voxels
    for stage, method, result in (
        ("encoding shape", "encode_shape_slat", (encoded["latent.coords"], encoded["latent"])),
        ("sampling tex_512", "sample_tex_slat", latent(folder, ours, "tex", "512")),
        ("decoding texture", "decode_tex_slat", (voxels.coords, voxels.material)),
    ):
        (slat,), (seconds,) = record.results[method], record.seconds[method]
        report_voxels(
            f"mesh: {stage}", result, (slat.coords, slat.feats), (ours.seconds[stage], seconds)
        )


def cut_out_picture() -> Image.Image:
    y, x = np.mgrid[:300, :400]
    alpha = np.clip(20 * (120 - np.hypot(x - 180, y - 140)), 0, 255)
    return Image.fromarray(np.uint8(np.dstack([x % 256, y * x % 256, 255 - y // 2, alpha])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of microsoft/TRELLIS.2")
    parser.add_argument("--published", action="store_true")
    parser.add_argument("--memory", type=float, default=8, help="our limit, in GB")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    keep_freed_memory()
    theirs, picture = trellis2_checkout.load(options.checkout), cut_out_picture()
    # Their progress bars go to stderr.
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        write_weights(theirs, Path(folder), options.published)
        print(
            f"{'stage':26} {'rows':>8} {'difference':>10} {'ours, s':>8} {'theirs':>8} {'ratio':>6}"
        )
        image_to_3d(theirs, Path(folder), picture, options)
        texture(theirs, Path(folder), picture, options)


if __name__ == "__main__":
    main()
