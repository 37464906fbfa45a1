"""The interface of spconv 2. Its layers are in `spconv.pytorch`."""

from espalier.compat.spconv import constants as constants
from espalier.compat.spconv.core import ConvAlgo as ConvAlgo

# Programs choose their code paths by it.
__version__ = "2.3.8"
SPCONV_VERSION_NUMBERS = [2, 3, 8]
