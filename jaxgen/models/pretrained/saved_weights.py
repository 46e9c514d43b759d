"""Between a Transformer's weights and a published model's, by a family's table of names."""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from jaxgen.errors import InputError, argument
from jaxgen.models.pretrained.family import Family
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.models.pretrained.tensors import Tensor, aligned_zeros, host_bytes, list_tensors
from jaxgen.models.transformer.config import TransformerConfig

_READERS = 2  # Each holds a block of the file in memory.
_TABLES = {
    "embedding/embedding": "decoder",
    "source_embedding/embedding": "encoder",
    "output_embedding/embedding": "output",
}


class SavedWeights:
    def __init__(self, files: Pretrained, family: Family) -> None:
        self._name, self._family = files.name, family
        tensors = list_tensors(files.weight_files())
        self._tensors = {family.plain_name(name): tensor for name, tensor in tensors.items()}

    def separate_tables(self) -> list[str]:
        """The tables apart from the decoder's. As in transformers, any that differs is untied."""
        family, decoder = self._family, self._table("decoder")
        shares = {"encoder": family.share_encoder_decoder_embeddings}
        shares["output"] = family.tie_word_embeddings
        return [
            role
            for role, is_shared in shares.items()
            if not (is_shared and self._table(role).equals(decoder))
        ]

    def read(
        self, config: TransformerConfig, for_decoding: bool = False, matrices: str = "float32"
    ) -> dict[str, Any]:
        import jax

        from jaxgen.models.transformer.weights import weight_shapes

        # All are checked first, so that a wrong config is refused before it takes any memory.
        shapes = weight_shapes(config)
        for name, shape in shapes.items():
            list(self._sources(name, np.broadcast_to(np.float32(0), shape), config))
        dtypes = {name: matrices if name.endswith("/weight") else "float32" for name in shapes}
        size = sum(math.prod(shapes[name]) * np.dtype(dtypes[name]).itemsize for name in shapes)
        if size > (room := host_bytes()):
            can_halve = for_decoding and matrices == "float32"
            remedy = f"{argument('precision')} bfloat16" if can_halve else "a larger machine"
            raise InputError(
                f"The weights of {self._name} take {size / 1e9:.3g} GB, and this machine has "
                f"{room / 1e9:.3g} GB of memory. Use a smaller model, or {remedy}."
            )
        output = "embedding/embedding" if config.tied_output else "output_embedding/embedding"

        def transposes(name: str) -> bool:
            return for_decoding and (name == output or name.endswith("/weight"))

        def read_one(name: str) -> np.ndarray:
            shape, dtype = shapes[name], dtypes[name]
            weight = aligned_zeros(shape[::-1] if transposes(name) else shape, dtype)
            weight = weight.T if transposes(name) else weight
            for tensor, part in self._sources(name, weight, config):
                tensor.read_into(part)
            return weight

        with ThreadPoolExecutor(_READERS) as pool:
            return {  # On this thread, whose default device the caller may have set.
                name: weight if transposes(name) else jax.device_put(weight, may_alias=True)
                for name, weight in zip(shapes, pool.map(read_one, shapes), strict=True)
            }

    def _sources(
        self, name: str, weight: np.ndarray, config: TransformerConfig
    ) -> Iterator[tuple[Tensor, np.ndarray]]:
        for theirs, part in _parts(self._family, config, name, weight).items():
            tensor = self._table(_TABLES[name]) if name in _TABLES else self.find(theirs)
            if tensor is None and name == "logit_bias":  # BART's is zero, and is often left out.
                continue
            if tensor is None:
                raise InputError(f"{self._name} lacks the weight '{theirs}'. Fetch it again.")
            if tensor.shape != part.shape:
                raise InputError(
                    f"{self._name}: the weight '{tensor.name}' has shape {tensor.shape}, but "
                    f"config.json implies {part.shape}. Fetch both again."
                )
            yield tensor, part

    def _table(self, role: str) -> Tensor:
        tables = self._family.TABLES
        names = {
            "decoder": [tables.decoder, tables.shared, tables.encoder, tables.output],
            "encoder": [tables.encoder, tables.shared, tables.decoder, tables.output],
            "output": [tables.output, tables.decoder, tables.shared, tables.encoder],
        }[role]
        if role == "output" and not self._family.tie_word_embeddings:
            names = [tables.output]
        for name in names:
            if name and (tensor := self.find(f"{name}.weight")):
                return tensor
        missing = tables.output if role == "output" else tables.shared
        raise InputError(f"{self._name} lacks the weight '{missing}.weight'. Fetch it again.")

    def find(self, name: str) -> Tensor | None:
        return self._tensors.get(self._family.plain_name(name))


def as_published(
    family: Family, config: TransformerConfig, weights: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """The same weights under the names and in the shapes that transformers loads."""
    saved: dict[str, np.ndarray] = {}
    for name, weight in weights.items():
        saved |= _parts(family, config, name, np.asarray(weight, np.float32))
    tables = family.TABLES
    if (
        not family.tie_word_embeddings
        and (shared := saved.get(f"{tables.shared}.weight")) is not None
    ):
        # With an output table of its own, a model has none of its tables tied on loading.
        saved |= {f"{name}.weight": shared for name in (tables.encoder, tables.decoder) if name}
    return {name: np.ascontiguousarray(part) for name, part in saved.items()}


def _parts(
    family: Family, config: TransformerConfig, name: str, weight: np.ndarray
) -> dict[str, np.ndarray]:
    """Views of one of our weights, each under its published name and in its published shape."""
    if name in _TABLES:
        is_shared = _TABLES[name] == "decoder" and not config.source_vocab_size
        return {
            getattr(family.TABLES, "shared" if is_shared else _TABLES[name]) + ".weight": weight
        }
    if name == "logit_bias":
        return {"final_logits_bias": weight[None]}
    names = family.saved_names(name)
    shares = [1] * len(names)
    if len(names) == 3:  # Several queries may share each key and value.
        shares[0] = config.heads // config.key_value_heads
    ends = np.cumsum(shares[:-1], dtype=int) * (len(weight) // sum(shares))
    transposes = family.TRANSPOSED and name.endswith("/weight")
    parts = (part.T if transposes else part for part in np.split(weight, ends))
    return dict(zip(names, parts, strict=True))
