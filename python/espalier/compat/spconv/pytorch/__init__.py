"""spconv's tensor and layers, in 1D to 3D."""

from espalier.compat.spconv.core import ConvAlgo as ConvAlgo
from espalier.compat.spconv.pytorch import functional as functional
from espalier.compat.spconv.pytorch import ops as ops
from espalier.compat.spconv.pytorch import utils as utils
from espalier.compat.spconv.pytorch.conv import *  # noqa: F403
from espalier.compat.spconv.pytorch.core import SparseConvTensor as SparseConvTensor
from espalier.compat.spconv.pytorch.identity import Identity as Identity
from espalier.compat.spconv.pytorch.modules import *  # noqa: F403
from espalier.compat.spconv.pytorch.pool import *  # noqa: F403
from espalier.compat.spconv.pytorch.tables import *  # noqa: F403
