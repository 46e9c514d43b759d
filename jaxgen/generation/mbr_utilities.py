"""Utilities on text for minimum Bayes risk decoding."""

import dataclasses
import pkgutil
import runpy
from collections.abc import Callable

import numpy as np
from jaxtyping import Array, ArrayLike

from jaxgen import decoding
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.errors import InputError

Pairwise = Callable[[list[str], list[str]], ArrayLike]
"""From candidates and references, a matrix with a row for each candidate. Higher is better."""

METRICS = ("chrf", "bleu")


@dataclasses.dataclass(frozen=True)
class TextUtility:
    """`MBR(utility=TextUtility("bleu"))`, or the same with any `Pairwise` function.

    A generator supplies the vocabulary. The function runs outside the compiled program.
    """

    function: str | Pairwise = "chrf"
    vocabulary: Vocabulary | None = None

    def __post_init__(self) -> None:
        if isinstance(self.function, str) and self.function not in METRICS:
            raise InputError(
                f"Unknown utility '{self.function}'. Choose chrf, bleu or FILE.py:FUNCTION."
            )

    @classmethod
    def named(cls, name: str) -> "TextUtility":
        """A metric, `FILE.py:FUNCTION` or `MODULE:FUNCTION`."""
        place, colon, function = name.rpartition(":")
        if not colon:
            return cls(name)
        # Tried here, because an error inside a compiled program reaches the user as a traceback.
        try:
            is_file = place.endswith(".py")
            found = runpy.run_path(place)[function] if is_file else pkgutil.resolve_name(name)
            shape = np.asarray(found(["a b", "b"], ["a b", "b", ""]), float).shape
        except Exception as error:
            raise InputError(
                f"utility={name}: {type(error).__name__}: {error}. "
                "It must be a function of a list of candidates and a list of references."
            ) from None
        if shape != (2, 3):
            raise InputError(
                f"utility={name} gave shape {shape} for 2 candidates and 3 references. "
                "Return a row for each candidate and a column for each reference."
            )
        return cls(found)

    def __call__(self, tokens: Array, lengths: Array) -> Array:
        if self.vocabulary is None:
            raise ValueError("decode never sees text: give TextUtility the target vocabulary.")
        return decoding.OnHost(self.of_tokens)(tokens, lengths)

    def of_tokens(self, samples: list[list[int]]) -> ArrayLike:
        assert self.vocabulary is not None
        texts = self.vocabulary.decode(samples)
        if not isinstance(self.function, str):
            return self.function(texts, texts)
        from jaxgen.metrics.pairwise import pairwise  # No other decoder waits for sacreBLEU.

        return pairwise(self.function, texts, texts)


def with_text_utility(decoder: decoding.Decoder, target: Vocabulary) -> decoding.Decoder:
    """MBR on text uses chrF unless it is told otherwise."""
    if not isinstance(decoder, decoding.MBR):
        return decoder
    utility = decoder.utility or TextUtility()
    if isinstance(utility, TextUtility):
        utility = dataclasses.replace(utility, vocabulary=target)
    return dataclasses.replace(decoder, utility=utility)
