"""Sparse 3D networks as fused kernels, which are compiled at run time.

Ops build lazy expressions. Reading `.feats` or `.torch()` evaluates one, as few kernels and one
autograd node. `espalier.nn` has PyTorch modules, and `espalier.compat` has the interfaces of
spconv, torchsparse, FlexGEMM and FlashAttention. Only those two need PyTorch. `espalier.models` has
TRELLIS.2, if it was installed.
"""

import importlib
from typing import TYPE_CHECKING

from espalier import _dispatch
from espalier._batch_norm import batch_norm as batch_norm
from espalier._dtypes import *  # noqa: F403
from espalier._native import *  # noqa: F403
from espalier._native import __version__ as __version__

_dispatch.install()

if TYPE_CHECKING:
    from espalier import compat as compat
    from espalier import models as models
    from espalier import nn as nn
else:

    def __getattr__(name):
        if name in ("nn", "compat", "models"):
            return importlib.import_module(f"espalier.{name}")
        raise AttributeError(f"module 'espalier' has no attribute {name!r}")
