"""torchsparse's layers."""

from espalier.compat._unsupported import missing_names
from espalier.compat.torchsparse.nn import functional as functional
from espalier.compat.torchsparse.nn import utils as utils
from espalier.compat.torchsparse.nn.modules import *  # noqa: F403

globals().update(
    missing_names(
        __name__,
        "SparseCrop ToBEVConvolution ToBEVHeightCompression ToBEVReduction ToDenseBEVConvolution",
    )
)
