"""The interfaces of spconv, torchsparse, FlexGEMM and FlashAttention, on Espalier's kernels.

`install()` makes them importable under those libraries' own names. Importing this package, or
`espalier.compat.spconv` and its like, shadows nothing.
"""

import os
import sys

from espalier._native import Error

# Each library, with the top-level modules that it brings.
LIBRARIES = {
    "spconv": ("spconv", "cumm"),
    "torchsparse": ("torchsparse",),
    "flex_gemm": ("flex_gemm",),
    "flash_attn": ("flash_attn",),
}


class UnsupportedError(Error, NotImplementedError):
    """A part of another library's interface that Espalier does not have has been used."""


def install(*libraries: str) -> list[str]:
    """Makes `import spconv` and the others give Espalier's. Names choose some of `LIBRARIES`.

    It puts folders at the start of `sys.path`, which workers of `multiprocessing` inherit, and
    returns them. Call it before anything imports the originals.
    """
    folders = []
    for library in libraries or LIBRARIES:
        if library not in LIBRARIES:
            raise ValueError(f"install: {library!r} is none of {', '.join(LIBRARIES)}")
        for name in LIBRARIES[library]:
            loaded = sys.modules.get(name)
            if loaded is not None and not loaded.__name__.startswith(__name__):
                raise Error(f"install: {name} has been imported already; call install() first")
        folders.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "names", library))
    sys.path[:] = folders + [folder for folder in sys.path if folder not in folders]
    return folders
