"""Residual blocks of convolutions. The last layer of each branch starts at zero."""

from typing import Any

from torch import nn

import espalier._native as ops
from espalier.nn import conv
from espalier.nn._base import BLOCK_EPS, Block, zeroed
from espalier.nn.layers import SparseLayerNorm, SparseLinear, SparseSiLU

__all__ = [
    "SparseConvNeXtBlock3d",
    "SparseResBlock3d",
    "SparseResBlockC2S3d",
    "SparseResBlockDownsample3d",
    "SparseResBlockS2C3d",
    "SparseResBlockUpsample3d",
]

_CHILDREN = 8


class SparseConvNeXtBlock3d(Block):
    """`x + mlp(norm(conv(x)))`."""

    def __init__(self, channels: int, mlp_ratio: float = 4.0, use_checkpoint: bool = False) -> None:
        super().__init__(use_checkpoint)
        self.channels, hidden = channels, int(channels * mlp_ratio)
        self.norm = SparseLayerNorm(channels, eps=BLOCK_EPS)
        self.conv = conv.SparseConv3d(channels, channels, 3)
        self.mlp = nn.Sequential(
            SparseLinear(channels, hidden), SparseSiLU(), zeroed(SparseLinear(hidden, channels))
        )

    def _forward(self, x: Any) -> Any:
        return self.mlp(self.norm(self.conv(x))) + x


class SparseResBlock3d(Block):
    """Two normalised convolutions with a skip connection, and perhaps a change of scale by 2.

    A block that upsamples and has `pred_subdiv` gives a pair: its result, and the logits of the
    children. It makes the children for which `subdiv` is positive, if that is given. Otherwise it
    makes the predicted ones or, without `pred_subdiv`, those that its input came from.
    """

    def __init__(
        self,
        channels: int,
        out_channels: int | None = None,
        downsample: bool = False,
        upsample: bool = False,
        resample_mode: str = "nearest",
        use_checkpoint: bool = False,
        pred_subdiv: bool = True,
    ) -> None:
        super().__init__(use_checkpoint)
        if (downsample and upsample) or resample_mode not in ("nearest", "spatial2channel"):
            raise ValueError("a block goes down or up, by 'nearest' or 'spatial2channel'")
        self.channels, self.out_channels = channels, out_channels or channels
        self.upsample = upsample
        self.shuffles = resample_mode == "spatial2channel" and (downsample or upsample)
        inner = self.out_channels
        if self.shuffles:
            inner = inner // _CHILDREN if downsample else inner * _CHILDREN
        self.norm1 = SparseLayerNorm(channels, eps=BLOCK_EPS)
        self.norm2 = SparseLayerNorm(self.out_channels, eps=BLOCK_EPS, elementwise_affine=False)
        self.conv1 = conv.SparseConv3d(channels, inner, 3)
        self.conv2 = zeroed(conv.SparseConv3d(self.out_channels, self.out_channels, 3))
        projects = not self.shuffles and channels != self.out_channels
        self.skip_connection = (
            SparseLinear(channels, self.out_channels) if projects else nn.Identity()
        )
        self.to_subdiv = SparseLinear(channels, _CHILDREN) if upsample and pred_subdiv else None
        down = conv.SparseSpatial2Channel if self.shuffles else conv.SparseDownsample
        up = conv.SparseChannel2Spatial if self.shuffles else conv.SparseUpsample
        self.updown = down(2) if downsample else up(2) if upsample else nn.Identity()

    def _forward(self, x: Any, subdiv: Any = None) -> Any:
        logits = None
        if self.to_subdiv is not None:
            x, logits = ops.eval(x, self.to_subdiv(x))
        guide = logits if subdiv is None else subdiv
        # Both branches use one evaluated mask, and so get the same coordinate set.
        mask = (ops.eval(guide > 0),) if self.upsample and guide is not None else ()
        h = ops.silu(self.norm1(x))
        h = (
            self.updown(self.conv1(h), *mask)
            if self.shuffles
            else self.conv1(self.updown(h, *mask))
        )
        h = self.conv2(ops.silu(self.norm2(h))) + self._skip(self.updown(x, *mask))
        return h if logits is None else (h, logits)

    def _skip(self, x: Any) -> Any:
        """A block that shuffles channels averages adjacent ones, or repeats each."""
        if not self.shuffles:
            return self.skip_connection(x)
        if self.upsample:
            return ops.repeat_interleave(x, self.out_channels // x.shape[-1], 1)
        return ops.row_mean(x.reshape(self.out_channels, -1))


class SparseResBlockDownsample3d(SparseResBlock3d):
    """Goes down by the mean."""

    def __init__(
        self, channels: int, out_channels: int | None = None, use_checkpoint: bool = False
    ) -> None:
        super().__init__(channels, out_channels, True, False, "nearest", use_checkpoint)


class SparseResBlockS2C3d(SparseResBlock3d):
    """Goes down by moving children into channels."""

    def __init__(
        self, channels: int, out_channels: int | None = None, use_checkpoint: bool = False
    ) -> None:
        super().__init__(channels, out_channels, True, False, "spatial2channel", use_checkpoint)


class SparseResBlockUpsample3d(SparseResBlock3d):
    """Goes up by copying each voxel to its children."""

    def __init__(
        self,
        channels: int,
        out_channels: int | None = None,
        use_checkpoint: bool = False,
        pred_subdiv: bool = True,
    ) -> None:
        super().__init__(
            channels, out_channels, False, True, "nearest", use_checkpoint, pred_subdiv
        )


class SparseResBlockC2S3d(SparseResBlock3d):
    """Goes up by dealing channels to children."""

    def __init__(
        self,
        channels: int,
        out_channels: int | None = None,
        use_checkpoint: bool = False,
        pred_subdiv: bool = True,
    ) -> None:
        super().__init__(
            channels, out_channels, False, True, "spatial2channel", use_checkpoint, pred_subdiv
        )
