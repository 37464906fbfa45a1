"""picture_to_3d.py PICTURE MODEL [WEIGHTS]: makes a textured mesh. Without weights it is noise."""

import sys

from espalier.models import trellis

picture, model, *weights = sys.argv[1:]
pipeline = trellis.Pipeline(weights[0]) if weights else trellis.Pipeline.seeded("small")
voxels = pipeline.image_to_3d(picture, type="512", seed=1).voxels
mesh = trellis.to_mesh(voxels, faces=50000, texture_size=1024)
mesh.save_glb(model)  # or use mesh.vertices, .faces, .uv and .base_color, which are NumPy arrays
