"""PyTorch modules with TRELLIS.2's names, arguments and state dicts.

A layer gives a lazy result, so that it fuses with its neighbours. A block evaluates its result, so
that it is one autograd node, which checkpoints and DistributedDataParallel can see.
"""

from espalier.nn.attention import *  # noqa: F403
from espalier.nn.conv import *  # noqa: F403
from espalier.nn.layers import *  # noqa: F403
from espalier.nn.residual import *  # noqa: F403
from espalier.nn.transformer import *  # noqa: F403
