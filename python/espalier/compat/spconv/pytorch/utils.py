"""spconv's voxel generator for PyTorch."""

from collections.abc import Sequence
from typing import Any

import torch

from espalier._untraced import untraced
from espalier.compat.spconv.utils import Point2VoxelCPU


class PointToVoxel(Point2VoxelCPU):
    """It runs on the host, also for points on a GPU, so its results are repeatable."""

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
        device: Any = "cpu",
    ) -> None:
        super().__init__(
            vsize_xyz, coors_range_xyz, num_point_features, max_num_voxels, max_num_points_per_voxel
        )
        self.device = torch.device(device)

    def __call__(
        self, pc: Any, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Any, ...]:
        return self.generate_voxel_with_id(pc, clear_voxels, empty_mean)[:3]

    @untraced
    def generate_voxel_with_id(
        self, pc: Any, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Any, ...]:
        results = self.group(pc.detach().float().cpu().numpy(), empty_mean)
        return tuple(torch.from_numpy(each).to(pc.device) for each in results)


def gather_features_by_pc_voxel_id(
    seg_res_features: Any, pc_voxel_id: Any, invalid_value: float = 0
) -> Any:
    """Each point's voxel's features, or `invalid_value` for a point that has no voxel."""
    filler = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, filler])[pc_voxel_id.to(seg_res_features.device)]
