"""spconv's voxel generators for NumPy. They need no PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import espalier._native as ops
from espalier.compat._unsupported import missing_names
from espalier.compat.cumm import tensorview


class Point2VoxelCPU:
    """Groups points into voxels, which are numbered in the order of their first points.

    Points outside the range are dropped, as are those beyond either limit. Sizes and coordinates
    that it gives are in the order (z, y, x).
    """

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
    ) -> None:
        self._size, bounds = (
            np.asarray(vsize_xyz, np.float32),
            np.asarray(coors_range_xyz, np.float32),
        )
        self.ndim = len(self._size)
        if bounds.shape != (2 * self.ndim,):
            raise ValueError(
                f"the range must have {2 * self.ndim} numbers, but is {coors_range_xyz}"
            )
        self._low, high = np.split(bounds, 2)
        if not (np.all(self._size > 0) and np.all(high > self._low)):
            raise ValueError(f"the voxel size {vsize_xyz} or the range {coors_range_xyz} is empty")
        self._grid = [int(float(cells) + 0.5) for cells in (high - self._low) / self._size]
        if np.prod(self._grid, dtype=float) >= 2**62 or max(self._grid) >= 2**31:
            raise ValueError(f"the grid {self._grid} has too many cells")
        self.num_point_features = num_point_features
        self.max_num_voxels, self.max_num_points_per_voxel = (
            max_num_voxels,
            max_num_points_per_voxel,
        )
        self.vsize, self.grid_size = self._size[::-1].tolist(), self._grid[::-1]
        self.coors_range = [*self._low[::-1].tolist(), *high[::-1].tolist()]

    def group(self, points: Any, empty_mean: bool) -> list[Any]:
        """Each voxel's points, coordinates and number of points; and each point's voxel, or -1."""
        points = np.ascontiguousarray(points, np.float32)
        if points.ndim != 2 or points.shape[1] != self.num_point_features:
            raise ValueError(
                f"the points must be [N, {self.num_point_features}], but are {list(points.shape)}"
            )
        limits = self.max_num_voxels, self.max_num_points_per_voxel
        results = [
            each.numpy()
            for each in ops._group_points(points, self._low, self._size, self._grid, *limits)
        ]
        if empty_mean:
            voxels, counts = results[0], results[2][:, None, None]
            empty = np.arange(voxels.shape[1])[:, None] >= counts
            np.copyto(voxels, voxels.sum(1, keepdims=True) / counts.astype(np.float32), where=empty)
        return results

    def point_to_voxel(self, points: Any, clear_voxels: bool = True) -> tuple[Any, ...]:
        return tuple(map(tensorview.Tensor, self.group(points.numpy_view(), False)[:3]))

    def point_to_voxel_empty_mean(self, points: Any, clear_voxels: bool = True) -> tuple[Any, ...]:
        return tuple(map(tensorview.Tensor, self.group(points.numpy_view(), True)[:3]))


Point2VoxelCPU1d = Point2VoxelCPU2d = Point2VoxelCPU3d = Point2VoxelCPU4d = Point2VoxelCPU

globals().update(
    missing_names(
        __name__,
        "Point2VoxelGPU1d Point2VoxelGPU2d Point2VoxelGPU3d Point2VoxelGPU4d"
        " BoxOps rbbox_intersection rbbox_iou rotate_non_max_suppression_cpu",
    )
)
