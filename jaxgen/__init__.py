"""Text generation research in JAX.

The names below are imported on first use, so that `jaxgen.decoding` needs only jax, and
`jaxgen.metrics` needs no jax at all.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxgen import constraints, decoding, extractive, metrics, testing  # noqa: F401
    from jaxgen.ablation.api import ablate
    from jaxgen.ablation.inspection import inspect
    from jaxgen.errors import InputError
    from jaxgen.generation.loading import load
    from jaxgen.generation.reranking import rerank
    from jaxgen.generation.wrapping import make_generator
    from jaxgen.metrics.evaluation import evaluate
    from jaxgen.runs.averaging import average
    from jaxgen.runs.saving import save
    from jaxgen.sweeps.api import sweep
    from jaxgen.training.api import train

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "ablate",
    "average",
    "evaluate",
    "inspect",
    "load",
    "make_generator",
    "rerank",
    "save",
    "sweep",
    "train",
]

_HOMES = {
    "InputError": "jaxgen.errors",
    "ablate": "jaxgen.ablation.api",
    "average": "jaxgen.runs.averaging",
    "evaluate": "jaxgen.metrics.evaluation",
    "inspect": "jaxgen.ablation.inspection",
    "load": "jaxgen.generation.loading",
    "make_generator": "jaxgen.generation.wrapping",
    "rerank": "jaxgen.generation.reranking",
    "save": "jaxgen.runs.saving",
    "sweep": "jaxgen.sweeps.api",
    "train": "jaxgen.training.api",
}
_PACKAGES = ("constraints", "decoding", "extractive", "metrics", "testing")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"jaxgen.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxgen' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES, "__version__"]
