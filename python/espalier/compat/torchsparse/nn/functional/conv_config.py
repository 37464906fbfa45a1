"""torchsparse's settings. Most choose an algorithm, and two change a strided layer's result."""

from enum import Enum
from typing import Any

from espalier.compat._unsupported import refuse

__all__ = [
    "ConvMode",
    "Dataflow",
    "clear_global_conv_config",
    "get_default_conv_config",
    "get_global_conv_config",
    "set_conv_mode",
    "set_downsample_mode",
    "set_global_conv_config",
    "set_kmap_mode",
]

Dataflow = Enum("Dataflow", "ImplicitGEMM GatherScatter FetchOnDemand CodedCSR", start=0)
ConvMode = Enum("ConvMode", "mode0 mode1 mode2", start=0)


class _Config(dict[str, Any]):
    """Its entries are also attributes."""

    def __init__(self, **entries: Any) -> None:
        super().__init__(entries)
        self.__dict__ = self


_default = _Config(
    dataflow=Dataflow.ImplicitGEMM, kmap_mode="hashmap_on_the_fly", downsample_mode="spconv"
)
_chosen: Any = None


def get_default_conv_config(conv_mode: Any = None, training: bool = False) -> Any:
    return _default


def get_global_conv_config() -> Any:
    return _chosen


def set_global_conv_config(conv_config: Any) -> None:
    global _chosen
    _chosen = conv_config


def clear_global_conv_config() -> None:
    set_global_conv_config(None)


def set_conv_mode(conv_mode: Any) -> None:
    ConvMode(conv_mode)


def set_kmap_mode(kmap_mode: str) -> None:
    _default["kmap_mode"] = kmap_mode


def set_downsample_mode(downsample_mode: str) -> None:
    _default["downsample_mode"] = downsample_mode


def check_strided(config: Any, kernel: Any, padding: Any, transposed: bool) -> None:
    """Refuses a strided layer to which the settings would give other voxels or taps."""
    settings = {**_default, **(config or _chosen or {})}
    if settings["downsample_mode"] != "spconv":
        refuse(f"torchsparse's downsample_mode {settings['downsample_mode']!r}")
    # This mode centres the kernel, whatever the padding is.
    centred = all(pad == (size - 1) // 2 for size, pad in zip(kernel, padding, strict=True))
    if settings["kmap_mode"] == "hashmap" and not (centred or transposed):
        refuse(f"the kmap_mode 'hashmap' with the kernel {kernel} and the padding {padding}")
