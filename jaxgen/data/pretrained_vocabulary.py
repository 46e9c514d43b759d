"""Text to ids and back, through a pretrained model's own tokenizer."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxgen.data.vocabulary import tidy

if TYPE_CHECKING:
    from tokenizers import Tokenizer


class PretrainedVocabulary:
    """A SentencePiece-style tokenizer of the `tokenizers` library, as a `Vocabulary`.

    `size` is the number of the model's logits, which may exceed the number of pieces. T5's
    sentinels, such as `<extra_id_0>`, count as text: they mark the gaps that an output fills.
    """

    def __init__(
        self, tokenizer: "Tokenizer", size: int, pad_id: int, eos_id: int, unknown_id: int
    ) -> None:
        self._tokenizer, self._size = tokenizer, size
        self.pad_id, self.eos_id, self.unknown_id = pad_id, eos_id, unknown_id
        self.special_ids = (pad_id, unknown_id, *range(tokenizer.get_vocab_size(), size))

    def __len__(self) -> int:
        return self._size

    @functools.cached_property
    def pieces(self) -> Sequence[str]:
        return [self._tokenizer.id_to_token(n) or f"<{n}>" for n in range(self._size)]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self._tokenizer.encode_batch(list(map(tidy, texts)), add_special_tokens=False)
        return [[*one.ids, self.eos_id] for one in encoded]

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        textless = {self.eos_id, *self.special_ids}
        rows = ([token for token in row if token not in textless] for row in ids)
        return [self._tokenizer.decode(row, skip_special_tokens=False) for row in rows]
