"""Names that the originals have and Espalier lacks. They import, and raise an error when used."""

from functools import partial
from types import ModuleType
from typing import Any, NoReturn

from espalier.compat import UnsupportedError

MISSING_MODULES = """
    spconv.algo spconv.core_cc spconv.tools spconv.pytorch.cppcore spconv.pytorch.hash
    spconv.pytorch.constants spconv.pytorch.quantization spconv.pytorch.spatial
    cumm.conv cumm.dtypes cumm.gemm
    torchsparse.backend torchsparse.backbones torchsparse.utils.tune
    torchsparse.nn.functional.devoxelize torchsparse.nn.functional.voxelize
    flex_gemm.kernels flex_gemm.utils flex_gemm.ops.serialize
    flash_attn.bert_padding flash_attn.layers flash_attn.losses flash_attn.models
    flash_attn.modules flash_attn.ops
""".split()  # noqa: SIM905


def refuse(what: str, advice: str = "") -> NoReturn:
    raise UnsupportedError(f"{what} is not supported by espalier.compat{advice and ': '}{advice}")


class _Missing(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        refuse(cls.what)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return missing(f"{cls.what}.{name}")


def missing(what: str) -> Any:
    """A class that can be imported and derived from, but not called. So are its attributes."""
    return _Missing(what.rpartition(".")[2], (), {"what": what})


def missing_names(module: str, names: str) -> dict[str, Any]:
    """Entries for a module's `globals()`."""
    return {
        name: missing(f"{module.removeprefix('espalier.compat.')}.{name}") for name in names.split()
    }


def missing_module(name: str) -> ModuleType:
    module = ModuleType(name, "espalier.compat does not support this module.")
    vars(module).update(__path__=[], __getattr__=partial(_Missing.__getattr__, missing(name)))
    return module
