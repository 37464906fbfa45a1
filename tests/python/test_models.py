"""espalier.models: TRELLIS.2's pipelines with seeded weights, and o-voxel's files."""

import itertools
import json
import lzma
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import espalier as es
import numpy as np
import pytest
import torch
from espalier.models import trellis
from safetensors.numpy import load_file, save_file

SMALL = Path(__file__).parents[2] / "examples/trellis/configs/small"
QUICK = {"type": "512", "steps": 2}
CORNERS = np.r_[np.eye(3), -np.eye(3)]
OCTAHEDRON = np.array(list(itertools.product([0, 3], [1, 4], [2, 5])))
CELLS = np.argwhere(np.ones((12, 12, 2)))


def picture(shade=200):
    pixels = np.zeros((40, 50, 4), np.uint8)
    pixels[5:30, 10:40] = shade, 100, 50, 255
    return pixels


def parts(voxels):
    return voxels.coords, voxels.vertices, voxels.intersected, voxels.material


def assert_same(a, b, tolerance=0):
    for ours, theirs in zip(parts(a), parts(b), strict=True):
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), 0, tolerance)


class Log(list):
    """The stages that have started. It raises when `last` does."""

    last = None

    def __call__(self, stage, done, total):
        if self.last and stage.startswith(self.last):
            raise KeyboardInterrupt
        if done == 0 and not stage.startswith("loading"):
            self.append(stage)

    def computed(self):
        return [stage.split(",")[0] for stage in self if not stage.endswith("(saved)")]


@pytest.fixture(scope="module")
def pipeline():
    return trellis.Pipeline.seeded("small")


def test_a_picture_becomes_a_textured_mesh(pipeline, tmp_path):
    result = pipeline.image_to_3d(picture(), **QUICK)
    assert result.voxels.resolution == 128
    assert np.isin(result.voxels.coords[:, 1] // 4, result.cells[:, 1]).all()
    mesh = trellis.to_mesh(result.voxels, texture_size=512)
    assert mesh.faces.max() + 1 == len(mesh.vertices) == len(mesh.uv) > 100
    assert mesh.base_color.shape == (512, 512, 4) and np.abs(mesh.vertices).max() < 0.51
    mesh.save_glb(tmp_path / "model.glb")
    assert (tmp_path / "model.glb").read_bytes().startswith(b"glTF")
    assert (trellis.preview(mesh) < 200).any() and (trellis.preview(result.voxels) < 200).any()

    assert_same(pipeline.image_to_3d(result.features, **QUICK).voxels, result.voxels)


def test_the_manuals_example(tmp_path):
    script = SMALL.parents[2] / "python/picture_to_3d.py"
    subprocess.run(
        [sys.executable, script, SMALL.parents[1] / "ring.png", tmp_path / "a.glb"], check=True
    )
    assert (tmp_path / "a.glb").read_bytes().startswith(b"glTF")


def test_a_stopped_run_resumes_with_the_same_bits(pipeline, tmp_path):
    def run(log, image=None, **options):
        options = {"steps": 2, "resume_folder": tmp_path, "progress": log} | options
        return pipeline.image_to_3d(picture() if image is None else image, **options).voxels

    stopped, resumed = Log(), Log()
    stopped.last = "decoding texture"
    with pytest.raises(KeyboardInterrupt):
        run(stopped)
    assert_same(run(resumed), run(None, resume_folder=None))
    assert resumed.computed() == ["decoding texture"] and len(resumed) == 9

    saved = tmp_path / "shape.safetensors"
    saved.write_bytes(saved.read_bytes()[:-9])
    for first, options in [
        ("decoding shape", {}),
        ("subdividing", {"type": "1536_cascade"}),
        ("sampling structure", {"seed": 1}),
        ("sampling structure", {"seed": 1, "steps": 1}),
        ("encoding the picture", {"image": picture(201)}),
    ]:
        run(log := Log(), **options)
        assert log.computed()[0] == first


def test_little_memory_changes_only_the_rounding():
    """It takes separate passes for guidance, and several chunks at each level."""
    cells = np.r_[
        np.pad(CELLS, ((0, 0), (1, 0))), np.pad(CELLS[::-1], ((0, 0), (1, 0)), constant_values=1)
    ]
    mesh = trellis.SourceMesh(CORNERS, OCTAHEDRON)
    results = []
    for memory in (8, 1e-3):
        pipeline = trellis.Pipeline.seeded("small", memory_gb=memory)
        results.append(
            [pipeline.shape(cells, None, steps=2), pipeline.texture(mesh, None, **QUICK)]
        )
    for whole, chunked in zip(*results, strict=True):
        assert_same(whole.voxels, chunked.voxels, 1e-4)
    with pytest.raises(es.Error, match="too little: the weights of"):
        trellis.Pipeline.seeded("small", memory_gb=1e-6).shape(cells, None)


def test_a_mesh_keeps_its_triangles_and_its_place(pipeline):
    mesh = trellis.SourceMesh(torch.tensor(CORNERS * [1, 2, 3] + 7), OCTAHEDRON)
    voxels = pipeline.texture(mesh, picture(), **QUICK).voxels
    painted = trellis.paint(mesh, voxels, texture_size=64)
    np.testing.assert_allclose(
        np.unique(painted.vertices.round(4), axis=0), np.unique(CORNERS * [1, 2, 3] + 7, axis=0)
    )
    assert_same(pipeline.texture(mesh, picture(), voxels, **QUICK).voxels, voxels)
    with pytest.raises(es.Error, match="not this mesh's at 128"):
        pipeline.texture(mesh, picture(), trellis.voxelize(mesh, 100), **QUICK)
    with pytest.raises(es.Error, match="face 0 has the vertex 6"):
        trellis.SourceMesh(CORNERS, [[0, 1, 6]])


def test_voxels_paint_only_the_mesh_that_they_hold(tmp_path):
    mesh = trellis.SourceMesh(100 * CORNERS + 7, OCTAHEDRON)
    shape = trellis.voxelize(mesh, 16)
    material = np.tile(shape.coords[:, 1:] / 16, 2)
    voxels = trellis.Voxels(
        *parts(shape)[:3], 16, material=material, centre=shape.centre, side=shape.side
    )
    trellis.write_voxels(tmp_path / "a.vxz", voxels)
    own, read = (
        trellis.paint(mesh, each, texture_size=64)
        for each in (voxels, trellis.read_voxels(tmp_path / "a.vxz"))
    )
    np.testing.assert_allclose(own.base_color.astype(int), read.base_color, atol=1)
    with pytest.raises(es.Error, match="outside the cube"):
        trellis.paint(trellis.SourceMesh(1000 * CORNERS, OCTAHEDRON), voxels)
    with pytest.raises(es.Error, match="far from its voxel"):
        trellis.to_mesh(trellis.Voxels(shape.coords, shape.vertices * 1e6, shape.intersected, 16))


def test_a_fine_texture_is_averaged(tmp_path):
    image = pytest.importorskip("PIL.Image")
    image.fromarray(np.uint8(np.tile([255, 0, 0, 0], (256, 64)))).save(tmp_path / "a.png")
    (tmp_path / "a.mtl").write_text("newmtl a\nmap_Kd a.png\n")
    corners = "".join(f"v {x} {y} {x / 9}\nvt {x} {y}\n" for x, y in ((0, 0), (1, 0), (0, 1)))
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\nusemtl a\n{corners}f 1/1 2/2 3/3\n")
    voxels = trellis.voxelize(trellis.SourceMesh.read(tmp_path / "a.obj"), 32)
    np.testing.assert_allclose(voxels.material[:, :3], 0.25, atol=0.01)


def test_a_kept_model_is_replaced_when_its_files_change(tmp_path):
    folder = Path(shutil.copytree(SMALL, tmp_path / "configs"))
    kept = trellis.Pipeline.seeded(folder, keep_models=True)
    kept.shape(CELLS, None, **QUICK)
    config = json.loads((folder / "tex_flow.json").read_text())
    config["args"]["num_blocks"] += 1
    (folder / "tex_flow.json").write_text(json.dumps(config))
    assert_same(
        *(
            each.shape(CELLS, None, **QUICK).voxels
            for each in (kept, trellis.Pipeline.seeded(folder))
        )
    )


def write_weights(folder, name):
    """Asks the error for the names and shapes that a model lacks."""
    path = folder / f"{name}.safetensors"
    save_file({"other": np.ones(1, np.float32)}, path)
    with pytest.raises(es.Error, match=f"{name}.safetensors") as error:
        trellis.Pipeline(folder).shape(CELLS, {"cond_512": np.ones((1, 2, 8))}, **QUICK)
    lines = [line.split(maxsplit=2) for line in str(error.value).splitlines() if "missing" in line]
    random = np.random.default_rng(0)
    save_file(
        {key: np.float16(random.normal(0, 0.2, json.loads(shape))) for _, key, shape in lines}, path
    )


def test_every_file_is_checked_before_the_first_stage(tmp_path):
    folder = Path(shutil.copytree(SMALL, tmp_path / "weights"))
    for name in ("shape_flow", "shape_decoder", "tex_flow", "tex_decoder"):
        write_weights(folder, name)

    def run(condition=None, **options):
        log, condition = Log(), condition or {"cond_512": np.ones((1, 2, 8))}
        try:
            trellis.Pipeline(folder).shape(CELLS, condition, progress=log, **QUICK | options)
        except es.Error as error:
            assert not log
            return str(error)
        return log.computed()

    assert len(run(resume_folder=tmp_path)) == 4
    weights = load_file(last := folder / "tex_decoder.safetensors")
    save_file({key: 2 * values for key, values in weights.items()}, last)
    os.utime(last, (1, 1))
    assert run(resume_folder=tmp_path) == ["decoding texture"]

    assert "cannot be" in run(resume_folder=last / "stages")
    assert "[1, tokens, 8]" in run({"cond_512": np.ones((1, 2, 9))})
    assert "not finite" in run({"cond_512": np.full((1, 2, 8), np.nan)})
    assert "cond_1024" in run(type="1024_cascade")
    save_file(weights | {"output_layer.bias": np.ones(7, np.float16)}, last)
    assert "misshapen: output_layer.bias" in run()
    save_file(weights, last)
    config = json.loads((folder / "pipeline.json").read_text())
    config["args"]["tex_slat_normalization"]["std"].pop()
    (folder / "pipeline.json").write_text(json.dumps(config))
    assert "tex_slat_normalization.std" in run()
    with pytest.raises(es.Error, match="need a picture"):
        trellis.Pipeline(folder).shape(CELLS, None)
    with pytest.raises(es.Error, match="no pipeline.json. Download"):
        trellis.Pipeline(tmp_path / "absent").image_to_3d(picture())


def by_voxel(coords, attributes):
    order = np.lexsort(coords.T)
    return coords[order].tolist(), {name: x[order].tolist() for name, x in attributes.items()}


def random_voxels():
    random = np.random.default_rng(0)
    coords = random.permutation(np.argwhere(random.random((11, 9, 10)) < 0.4))
    return coords, {
        name: random.integers(0, 256, (len(coords), n), np.uint8)
        for name, n in {"b": 3, "a": 1}.items()
    }


def encode_chunk(values, kind):
    """Returns the octree and the rows of a chunk of 8³. `values` maps its voxels to their rows."""
    tree, leaves, from_parent = [], [], []

    def visit(voxels, half):
        if half == 0:
            return leaves.append(voxels[0])
        children = [
            [v for v in voxels if tuple(x // half % 2 for x in v) == child]
            for child in itertools.product((0, 1), repeat=3)
        ]
        tree.append(sum(1 << i for i, child in enumerate(children) if child))
        firsts = [values[min(child, key=morton)] for child in children if child]
        from_parent.extend(b - a for a, b in itertools.pairwise(firsts))
        for child in filter(None, children):
            visit(child, half // 2)

    def morton(voxel):
        return [x >> bit & 1 for bit in (2, 1, 0) for x in voxel]

    def from_neighbor(voxel):
        steps = "100", "010", "001", "110", "101", "011", "111"
        near = [tuple(x - int(d) for x, d in zip(voxel, step, strict=True)) for step in steps]
        return values[voxel] - [0, *(values[v] for v in near if v in values)][-1]

    visit(list(values), 4)
    rows = {
        "none": map(values.get, leaves),
        "parent": [values[leaves[0]], *from_parent],
        "neighbor": map(from_neighbor, leaves),
    }
    return bytes(tree), np.array(list(rows[kind]))


def vxz(coords, attributes, kind="none", compression="none", interleave="as_is", **overrides):
    def deflate(data):
        return zlib.compress(data)[2:-4]

    def lzma2(data):
        return lzma.compress(
            data, lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "preset": 1}]
        )

    compress = {"none": bytes, "deflate": deflate, "lzma": lzma2}[compression]
    table, data, chunks = np.concatenate(list(attributes.values()), 1), b"", []
    for index in np.unique(coords // 8, axis=0):
        inside = (coords // 8 == index).all(1)
        tree, rows = encode_chunk(
            dict(zip(map(tuple, coords[inside] % 8), table[inside], strict=True)), kind
        )
        streams = {
            "as_is": {"b": rows[:, :3], "a": rows[:, 3]},
            "all": {"attr": rows},
            "none": dict(zip(["b_0", "b_1", "b_2", "a_0"], rows.T, strict=False)),
        }[interleave]
        chunk, own = {"idx": index.tolist()}, b""
        for name, raw in {"svo": tree, **{k: x.tobytes() for k, x in streams.items()}}.items():
            chunk[name] = [len(own), len(compress(raw))]
            own += compress(raw)
        chunks.append(chunk | {"ptr": [len(data), len(own)]})
        data += own
    header = {
        "num_voxel": len(coords),
        "chunk_size": 8,
        "filter": kind,
        "compression": compression,
        "attr_interleave": interleave,
        "attr": [["b", 3], ["a", 1]],
        "chunks": chunks,
    }
    text = json.dumps(header | overrides).encode()
    return b"VXZ\0" + struct.pack(">I", 8 + len(text)) + text + data


@pytest.mark.parametrize("kind", ["none", "parent", "neighbor"])
@pytest.mark.parametrize("form", [("none", "all"), ("deflate", "none"), ("lzma", "as_is")])
def test_reads_each_kind_of_vxz(tmp_path, kind, form):
    (tmp_path / "a.vxz").write_bytes(vxz(*random_voxels(), kind, *form))
    assert by_voxel(*trellis.read_voxel_file(tmp_path / "a.vxz")) == by_voxel(*random_voxels())


@pytest.mark.parametrize("compression", ["deflate", "lzma", "zstd"])
def test_a_vxz_stream_may_expand_greatly(tmp_path, compression):
    coords, path = np.argwhere(np.ones((8, 8, 8))), tmp_path / "a.vxz"
    attributes = {"b": np.full((512, 1000), 7, np.uint8)}
    if compression == "zstd":
        trellis.write_voxel_file(path, coords, attributes)
    else:
        path.write_bytes(vxz(coords, attributes, "none", compression, "all", attr=[["b", 1000]]))
    assert by_voxel(*trellis.read_voxel_file(path)) == by_voxel(coords, attributes)


def test_a_damaged_vxz_is_refused(tmp_path):
    def read(data):
        (tmp_path / "a.vxz").write_bytes(data)
        return trellis.read_voxel_file(tmp_path / "a.vxz")

    voxels = random_voxels()
    whole = vxz(*voxels, "parent", "lzma")
    for data, cause in [
        (b"", "not a .vxz"),
        (b"VXZ\1" + whole[4:], "version 1"),
        (whole[:50], "truncated"),
        (whole[:-1], "truncated"),
        (vxz(*voxels, num_voxel=2**30), "num_voxel must be from"),
        (vxz(*voxels, num_voxel=5000), "its header says 5000"),
        (vxz(*voxels, num_voxel=5), "svo is damaged"),
        (vxz(*voxels, chunk_size=16), "svo is damaged"),
        (vxz(*voxels, attr=[["b", 4]]), "too few values"),
        (vxz(*voxels, filter="other"), "filter"),
    ]:
        with pytest.raises(es.Error, match=cause):
            read(data)


@pytest.mark.parametrize("name", ["a.npz", "a.vxz", "A.VXZ"])
def test_voxel_files_keep_what_is_written(tmp_path, name):
    coords, attributes = random_voxels()
    coords, path = coords * [1, 100, 7000], tmp_path / name
    trellis.write_voxel_file(path, coords, attributes)
    for wrong, cause in [(coords - 1, "from 0 to 65535"), (coords[1:], "would have")]:
        with pytest.raises(es.Error, match=cause):
            trellis.write_voxel_file(path, wrong, attributes)
    assert by_voxel(*trellis.read_voxel_file(path)) == by_voxel(coords, attributes)
    with pytest.raises(es.Error, match="holds no surface"):
        trellis.read_voxels(path)


def test_numpy_reads_and_writes_an_object(tmp_path):
    shape = trellis.voxelize(trellis.SourceMesh(CORNERS, OCTAHEDRON), 16)
    material = np.random.default_rng(0).random((len(shape.coords), 6))
    voxels = trellis.Voxels(shape.coords, shape.vertices, shape.intersected, 16, material=material)
    trellis.write_voxels(tmp_path / "a.npz", voxels)
    stored = dict(np.load(tmp_path / "a.npz"))
    assert stored["coord"].dtype == np.uint16 and (stored["coord"] == shape.coords[:, 1:]).all()
    assert (stored["intersected"][:, 0] == shape.intersected @ [1, 2, 4]).all()
    assert np.abs(stored["roughness"][:, 0] / 255 - material[:, 4]).max() < 0.002

    stored["vertices"] = stored.pop("dual_vertices")
    np.savez(tmp_path / "b.npz", **stored, emissive=material)
    again = trellis.read_voxels(tmp_path / "b.npz")
    assert again.resolution == 16
    assert_same(again, voxels, 0.002)
