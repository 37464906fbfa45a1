"""The interface of FlashAttention 2."""

from espalier.compat.flash_attn.flash_attn_interface import *  # noqa: F403

__version__ = "2.7.3"
