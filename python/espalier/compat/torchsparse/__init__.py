"""The interface of torchsparse 2.1. Coordinates are [N, 4] as (item, x, y, z)."""

from espalier.compat._unsupported import missing
from espalier.compat.torchsparse import backends as backends
from espalier.compat.torchsparse import nn as nn
from espalier.compat.torchsparse import utils as utils
from espalier.compat.torchsparse.operators import cat as cat
from espalier.compat.torchsparse.operators import generative_add as generative_add
from espalier.compat.torchsparse.tensor import SparseTensor as SparseTensor

__version__ = "2.1.0"

backend, tune = missing("torchsparse.backend"), missing("torchsparse.tune")
