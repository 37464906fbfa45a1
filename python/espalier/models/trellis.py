"""TRELLIS.2: from a picture to a textured mesh.

    pipeline = trellis.Pipeline("TRELLIS.2-4B")
    voxels = pipeline.image_to_3d("chair.png").voxels
    trellis.to_mesh(voxels).save_glb("chair.glb")

Results are NumPy arrays, and PyTorch is not needed.
"""

try:
    from espalier._trellis import *  # noqa: F403
except ModuleNotFoundError as error:
    raise ImportError(
        "Espalier was installed without its models. Install the libraries that its README lists "
        "for them, and add `-C cmake.define.ESPALIER_BUILD_MODELS=ON` to `pip install`."
    ) from error
