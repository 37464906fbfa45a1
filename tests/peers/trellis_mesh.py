"""espalier-trellis takes meshes to voxels and back, and trimesh reads the GLB files."""

import itertools
import json
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from safetensors.numpy import load_file
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

PROGRAM = sys.argv.pop(1)
RESOLUTION = 64


def sheet(place, steps=24):
    """An open surface, with its parameters as texture coordinates."""
    uv = np.stack(np.meshgrid(*[np.linspace(0, 1, steps)] * 2, indexing="ij"), -1).reshape(-1, 2)
    first = np.arange(steps * steps).reshape(steps, steps)[:-1, :-1].reshape(-1, 1)
    faces = np.r_[first + [0, steps, 1], first + [1, steps, steps + 1]]
    return trimesh.Trimesh(np.stack(place(*uv.T), 1), faces, process=False), uv


def distances(mesh, points):
    triangles = np.tile(mesh.triangles, (len(points), 1, 1))
    repeated = np.repeat(points, len(mesh.faces), 0)
    gaps = trimesh.triangles.closest_point(triangles, repeated) - repeated
    return np.linalg.norm(gaps, axis=1).reshape(len(points), -1).min(1)


def texels(model, picture, count=3000):
    """Random points of the surface and of its edges, with the texture filtered at each."""
    random = np.random.default_rng(0)
    faces, weights = (
        random.choice(model.faces, count),
        random.dirichlet([0.3] * 3, count)[..., None],
    )
    uv = (model.visual.uv[faces] * weights).sum(1)
    pixels = np.array(picture.convert("RGBA")) / 255
    x, y = uv[:, 0] * picture.width - 0.5, (1 - uv[:, 1]) * picture.height - 0.5
    values = sum(
        pixels[j, i] * ((1 - abs(x - i)) * (1 - abs(y - j)))[:, None]
        for i in (x.astype(int), x.astype(int) + 1)
        for j in (y.astype(int), y.astype(int) + 1)
    )
    return (model.vertices[faces] * weights).sum(1), values


class Roundtrip(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        np.random.seed(0)

    def roundtrip(self, mesh, name="in.ply", faces=3000):
        path = self.folder / name
        path.write_text(mesh) if isinstance(mesh, str) else mesh.export(path)
        options = f"--resolution {RESOLUTION} --faces {faces} --texture-size 256 --out".split()
        command = [PROGRAM, "roundtrip", path, *options, self.folder]
        subprocess.run(command, check=True, capture_output=True)
        self.check_container((self.folder / "model.glb").read_bytes())
        (model,) = trimesh.load(self.folder / "model.glb", process=False).geometry.values()
        self.assertTrue(0 < len(model.faces) <= faces)
        return model

    def check_container(self, data):
        magic, version, total, length, kind = struct.unpack_from("<4sIII4s", data)
        self.assertEqual((magic, version, total, kind), (b"glTF", 2, len(data), b"JSON"))
        file, binary = json.loads(data[20 : 20 + length]), data[28 + length :]
        self.assertEqual(struct.unpack_from("<I4s", data, 20 + length), (len(binary), b"BIN\0"))
        self.assertEqual((length % 4, len(binary) % 4), (0, 0))
        self.assertEqual(file["buffers"], [{"byteLength": len(binary)}])
        views = []
        for view in file["bufferViews"]:
            views.append(binary[view["byteOffset"] :][: view["byteLength"]])
            self.assertEqual((view["byteOffset"] % 4, len(views[-1])), (0, view["byteLength"]))
        parts = zip(views, (3, 3, 2), strict=False)
        vertices = np.hstack([np.frombuffer(view, "<f4").reshape(-1, n) for view, n in parts])
        indices = np.frombuffer(views[3], "<u4")
        counts = [accessor["count"] for accessor in file["accessors"]]
        self.assertEqual(counts, [indices.max() + 1] * 3 + [len(indices)])
        self.assertEqual(file["accessors"][0]["min"], vertices[:, :3].min(0).tolist())
        self.assertEqual(file["accessors"][0]["max"], vertices[:, :3].max(0).tolist())
        np.testing.assert_allclose(np.linalg.norm(vertices[:, 3:6], axis=1), 1, atol=1e-5)
        self.assertTrue(((vertices[:, 6:] > 0) & (vertices[:, 6:] < 1)).all())

    def check_surface(self, mesh, model, voxels):
        limit = voxels * mesh.extents.max() / RESOLUTION
        for one, other in (mesh, model), (model, mesh):
            points = np.r_[other.sample(100), np.random.permutation(other.vertices)[:100]]
            self.assertLess(distances(one, points).max(), limit)

    def test_a_box_keeps_its_frame_and_its_corners(self):
        box = trimesh.creation.box([30, 17, 9], trimesh.transformations.euler_matrix(0.3, 0.5, 0.2))
        model = self.roundtrip(box.apply_translation([100, -40, 7]))
        self.check_surface(box, model, 0.5)
        model.merge_vertices(merge_tex=True, merge_norm=True)
        self.assertTrue(model.is_winding_consistent)
        self.assertAlmostEqual(model.volume / box.volume, 1, delta=0.002)

    def test_a_plane_crosses_the_edges_that_it_should(self):
        plane, _ = sheet(lambda u, v: (u, 0.3 * u + 0.2 * v, v), 5)
        self.check_surface(plane, self.roundtrip(plane), 1)
        grid = load_file(self.folder / "shape.safetensors")
        cells = grid["coords"][:, 1:]

        def height(points):
            x, y, z = (points - RESOLUTION / 2).T
            return z - 0.3 * x + 0.2 * y

        np.testing.assert_allclose(height(cells + grid["vertices"]), 0, atol=0.02)
        for axis, step in enumerate(np.eye(3)):
            ends = height(cells + 1) * height(cells + 1 - step)
            clear = (abs(ends) > 1e-3) & (cells < RESOLUTION - 1).all(1) & (cells > 0).all(1)
            np.testing.assert_array_equal(grid["intersected"][clear, axis], ends[clear] < 0)

    def test_slopes_through_the_points_of_the_grid(self):
        for axes in itertools.permutations(range(3)):
            for sign in 1, -1:
                slope, _ = sheet(lambda u, v, sign=sign: (u, sign * u, v), 2)
                slope.vertices = slope.vertices[:, axes]
                self.check_surface(slope, self.roundtrip(slope), 1)

    def test_files_as_exporters_write_them(self):
        Image.new("RGB", (2, 2), (0, 0, 255)).save(self.folder / "my blue.png")
        corners = "0 0 0", "1 0 0", "0 1 0.3"
        (self.folder / "a.mtl").write_text("newmtl a\nmap_Kd D:\\art\\my blue.png\n")
        Image.new("RGB", (2, 2), (0, 0, 255)).save(self.folder / "blue.tga")
        (self.folder / "tga.mtl").write_text("newmtl a\nmap_Kd blue.tga\n")
        textured = "mtllib a.mtl\nusemtl a\nvt 0 0\n" + "".join(f"v {at}\n" for at in corners)
        files = {
            "a.obj": textured + "f 1/1 2/1 3/1\n",
            "tga.obj": textured.replace("a.mtl", "tga.mtl") + "f 1/1 2/1 3/1\n",
            "b.obj": "".join(f"v {at} 0 0 255\n" for at in corners) + "f 1 2 3\n",
        }
        data = np.float32([at.split() for at in corners] + [[1, 1, 1]] * 3 + [[0, 0, 0]] * 2)
        (self.folder / "a.bin").write_bytes(data.tobytes())
        three = {"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}
        attributes = {"POSITION": 0, "COLOR_0": 1, "TEXCOORD_0": 2}
        material = {
            "alphaMode": "BLEND",
            "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}},
        }
        scene = {
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": attributes, "material": 0}]}],
            "materials": [material],
            "textures": [{"source": 0}],
            "images": [{"uri": "my%20blue.png"}],
            "accessors": [
                three,
                three | {"byteOffset": 36},
                three | {"byteOffset": 72, "type": "VEC2"},
            ],
            "bufferViews": [{"buffer": 0, "byteLength": 96}],
            "buffers": [{"uri": "a.bin", "byteLength": 96}],
        }
        for name, text in (files | {"a.gltf": json.dumps(scene)}).items():
            picture = self.roundtrip(text, name).visual.material.baseColorTexture
            self.assertEqual(picture.getcolors(), [(256 * 256, (0, 0, 255, 255))], name)

    def test_texturing_keeps_a_mirrored_mesh_outward(self):
        scene = trimesh.Scene()
        scene.add_geometry(trimesh.creation.box([1, 0.1, 0.1]), transform=np.diag([-1, 2, 1, 1]))
        scene.export(self.folder / "in.glb")
        options = "--seeded small --type 512 --steps 1 --texture-size 64 --out"
        command = [PROGRAM, "texture", self.folder / "in.glb", *options.split(), self.folder]
        subprocess.run(command, check=True, capture_output=True)
        self.assertAlmostEqual(
            trimesh.load(self.folder / "model.glb", force="mesh").volume, 0.02, 5
        )

    def test_a_ramp_keeps_its_colours_though_it_winds_over_itself(self):
        ramp, _ = sheet(
            lambda u, v: ((1 + u) * np.cos(13 * v), 1.5 * v, (1 + u) * np.sin(13 * v)), 40
        )

        def paint(points):
            return 0.2 + 0.6 * (points - ramp.bounds[0]) / ramp.extents

        ramp.visual.vertex_colors = np.uint8(255 * paint(ramp.vertices))
        for faces, tolerance in (3000, 0.03), (40, 0.2):
            model = self.roundtrip(ramp, faces=faces)
            points, colours = texels(model, model.visual.material.baseColorTexture)
            np.testing.assert_allclose(colours[:, :3], paint(points), atol=tolerance)
            self.assertGreater(np.min(model.visual.material.baseColorTexture), 40)

    def test_textures_and_factors(self):
        wave, uv = sheet(lambda u, v: (u, v, 0.1 * np.sin(5 * u + v)))
        v, u = np.mgrid[1:0:128j, 0:1:128j]
        picture = Image.fromarray(np.uint8(255 * np.dstack([u, v, u * v, 0.5 + u / 4])))
        material = PBRMaterial(
            baseColorTexture=picture,
            metallicRoughnessTexture=picture,
            metallicFactor=0.5,
            roughnessFactor=1,
            alphaMode="BLEND",
        )
        wave.visual = TextureVisuals(0.01 + 0.98 * uv, material)
        for name in "in.obj", "in.glb":
            model = self.roundtrip(wave, name)
            points, colours = texels(model, model.visual.material.baseColorTexture)
            u, v, _ = 0.01 + 0.98 * points.T
            np.testing.assert_allclose(colours.T, [u, v, u * v, 0.5 + u / 4], atol=0.03)
        _, finish = texels(model, model.visual.material.metallicRoughnessTexture)
        np.testing.assert_allclose(finish.T[1:3], [v, u * v / 2], atol=0.03)
        self.assertEqual(model.visual.material.alphaMode, "BLEND")


if __name__ == "__main__":
    unittest.main(verbosity=2)
