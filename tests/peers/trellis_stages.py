"""The picture, the image encoders and the structure decoder, beside Pillow and PyTorch."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

PROGRAM = sys.argv.pop(1)
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
torch.set_grad_enabled(False)


def blob(width, height):
    """Noise, in an off-centre ellipse with a soft edge that reaches the picture's top."""
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 4), dtype=np.uint8)
    y, x = np.mgrid[:height, :width]
    radius = np.hypot((x / width - 0.43) / 0.4, (y / height - 0.2) / 0.25)
    pixels[..., 3] = np.clip((1.1 - radius) * 1000, 0, 255)
    return Image.fromarray(pixels)


class Stage(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        torch.manual_seed(0)

    def ours(self, stage, path, x=None):
        files = [self.folder / "out"]
        if x is not None:
            files.insert(0, self.folder / "in")
            save_file({"x": x.contiguous()}, files[0])
        done = subprocess.run([PROGRAM, stage, path, *files], capture_output=True, text=True)
        if done.returncode != 0:
            raise ValueError(done.stderr)
        return load_file(files[-1])

    def assert_near(self, got, expected, limit):
        self.assertEqual(got.shape, expected.shape)
        self.assertLess(float((got - expected).norm() / expected.norm()), limit)


class Pictures(Stage):
    def check(self, picture, name, **options):
        picture.save(self.folder / name, **options)
        expected = ImageOps.exif_transpose(Image.open(self.folder / name)).convert("RGBA")
        np.testing.assert_array_equal(self.ours("picture", self.folder / name)["read"], expected)

    def test_each_format_is_turned_upright(self):
        for orientation in range(10):
            exif = Image.Exif()
            exif[0x0112] = orientation
            for name, mode in ("a.png", "RGBA"), ("a.webp", "RGBA"), ("a.jpg", "RGB"):
                with self.subTest(name=name, orientation=orientation):
                    self.check(blob(37, 21).convert(mode), name, exif=exif)

    def test_other_ways_of_saving(self):
        picture = blob(37, 21)
        for mode in "1", "L", "LA", "P", "RGB":
            self.check(picture.convert(mode), "a.png")
        self.check(picture.convert("L"), "a.jpg")
        self.check(picture.convert("RGB"), "a.jpg", progressive=True, subsampling=0)
        self.check(picture, "a.webp", lossless=True)
        self.check(picture, "misnamed é.jpg", format="png")

        path = self.folder / "a.jpg"
        plain = self.ours("picture", path)["read"].clone()
        path.write_bytes(path.read_bytes().replace(b"\xff\xdb", b"\0\0\xff\xdb", 1))
        torch.testing.assert_close(self.ours("picture", path)["read"], plain)

    def test_bad_files_are_refused(self):
        picture = blob(90, 90).convert("RGB")
        for name in "a.png", "a.jpg", "a.webp":
            path = self.folder / name
            picture.save(path)
            whole = path.read_bytes()
            for length in 0, 14, len(whole) // 2:
                path.write_bytes(whole[:length])
                with self.assertRaisesRegex(ValueError, f"{name}' cannot be read"):
                    self.ours("picture", path)
        for bad, name, cause in (
            (picture, "a.png", "no transparent background"),
            (Image.new("RGBA", (9, 9)), "a.png", "shows no object"),
            (picture.convert("CMYK"), "a.jpg", "CMYK"),
            (picture, "a.gif", "not a PNG, JPEG or WebP"),
            (Image.new("1", (12000, 12000)), "a.png", "scale it down"),
        ):
            bad.save(self.folder / name)
            with self.assertRaisesRegex(ValueError, cause):
                self.ours("cut_out", self.folder / name)

    def test_the_object_is_cropped_and_put_on_black(self):
        for size in (301, 200), (1203, 300), (1100, 1300):
            picture = blob(*size)
            picture.save(self.folder / "a.png", compress_level=0)
            if max(size) > 1024:
                smaller = [int(side * (1024 / max(size))) for side in size]
                picture = picture.resize(smaller, Image.Resampling.LANCZOS)
            solid = picture.getchannel("A").point(lambda alpha: 255 * (alpha > 204))
            low, high = np.reshape(solid.getbbox(), (2, 2)) - [[0], [1]]
            centre, half = (low + high) / 2, (high - low).max() // 2
            # Before 13.1, Pillow's crop rounded halves to even, and TRELLIS.2 was written for that.
            box = [round(edge) for edge in (*(centre - half), *(centre + half))]
            square = np.float32(picture.crop(box)) / 255
            flat = Image.fromarray(np.uint8(square[..., :3] * square[..., 3:] * 255))
            expected = torch.tensor(np.array(flat.resize((512, 512), Image.Resampling.LANCZOS)))
            got = self.ours("cut_out", self.folder / "a.png")["pixels"]
            torch.testing.assert_close(got[0], (expected / 255 - MEAN) / DEVIATION)


class Encoders(Stage):
    def check(self, model, pixels, folder=None, limit=2e-5):
        if folder is None:
            for parameter in model.parameters():
                parameter += 0.2 * torch.randn_like(parameter)
            model.save_pretrained(folder := self.folder / "model")
        last = model.norm if hasattr(model, "norm") else model.layernorm
        last.reset_parameters()
        last.eps = 1e-5
        expected = model.eval()(pixels.permute(0, 3, 1, 2)).last_hidden_state
        self.assert_near(self.ours("encoder", folder, pixels)["features"], expected, limit)
        self.assert_near(self.ours("encoder_bfloat16", folder, pixels)["features"], expected, 0.03)

    def test_dinov3(self):
        sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 48}
        for options in {"num_register_tokens": 4}, {"use_gated_mlp": True, "hidden_act": "silu"}:
            config = transformers.DINOv3ViTConfig(num_hidden_layers=2, **sizes, **options)
            self.check(transformers.DINOv3ViTModel(config), torch.randn(2, 48, 80, 3))

    def test_dinov2_with_its_positions_resized(self):
        config = transformers.Dinov2Config(
            hidden_size=32, num_attention_heads=2, num_hidden_layers=2, image_size=56
        )
        self.check(transformers.Dinov2Model(config), torch.randn(2, 42, 70, 3))

    def test_the_published_dinov2(self):
        from huggingface_hub import snapshot_download

        try:
            folder = snapshot_download(
                "facebook/dinov2-small", allow_patterns=["*.json", "*.safetensors"]
            )
        except OSError as error:
            self.skipTest(f"facebook/dinov2-small cannot be downloaded: {error}")
        picture = Image.effect_mandelbrot((518, 518), (-2, -1.5, 1, 1.5), 60).convert("RGB")
        pixels = (torch.tensor(np.array(picture))[None] / 255 - MEAN) / DEVIATION
        self.check(transformers.Dinov2Model.from_pretrained(folder), pixels, folder, 1e-4)


class Decoder(Stage):
    def test_the_structure_decoder(self):
        state = {}

        def learned(name, *shape, scale):
            state[f"{name}.weight"] = scale * torch.randn(shape)
            state[f"{name}.bias"] = 0.1 * torch.randn(shape[0])
            return state[f"{name}.weight"], state[f"{name}.bias"]

        def conv(name, x, width):
            return F.conv3d(x, *learned(name, width, x.shape[1], 3, 3, 3, scale=0.1), padding=1)

        def activated(name, x):
            gains = learned(name, x.shape[1], scale=1)
            return F.silu(F.layer_norm(x.movedim(1, -1), x.shape[1:2], *gains)).movedim(-1, 1)

        def block(name, x):
            h = conv(f"{name}.conv1", activated(f"{name}.norm1", x), x.shape[1])
            return x + conv(f"{name}.conv2", activated(f"{name}.norm2", h), x.shape[1])

        latent = torch.randn(2, 3, 4, 4, 4)
        h = block("blocks.0", block("middle_block.0", conv("input_layer", latent, 8)))
        packed, h = conv("blocks.1.conv", h, 32), torch.empty(2, 4, 8, 8, 8)
        for child in range(8):
            h[:, :, child // 4 :: 2, child // 2 % 2 :: 2, child % 2 :: 2] = packed[:, child::8]
        logits = conv("out_layer.2", activated("out_layer.0", block("blocks.2", h)), 1) - 1
        state["out_layer.2.bias"] -= 1

        args = {"out_channels": 1, "latent_channels": 3, "channels": [8, 4]}
        args |= {"num_res_blocks": 1, "num_res_blocks_middle": 1}
        config = {"name": "SparseStructureDecoder", "args": args}
        (self.folder / "decoder.json").write_text(json.dumps(config))
        save_file(state, self.folder / "decoder.safetensors")
        got = self.ours("decoder", self.folder / "decoder", latent.movedim(1, -1))
        self.assert_near(got["logits"], logits.movedim(1, -1), 1e-5)
        cells = (F.max_pool3d(logits, 2)[:, 0] > 0).nonzero()
        self.assertTrue(0 < len(cells) < 128)
        self.assertEqual(got["coords"].tolist(), cells.tolist())


if __name__ == "__main__":
    unittest.main(verbosity=2)
