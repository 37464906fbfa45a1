"""The little of cumm that spconv's voxel generators need."""

from espalier.compat.cumm import tensorview as tensorview

__version__ = "0.7.11"
