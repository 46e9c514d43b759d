"""Text to ids and back, through a tokenizer made elsewhere. The text reaches it untouched."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from jaxgen.data.pretrained_tokenizers import Ids, Tokenizer, printed
from jaxgen.errors import InputError

# Byte-level pieces write a visible byte as its Latin-1 character, and the others from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))
}
_UNSEEN = re.compile(r"[\s\x00-\x1f\x7f-\x9f\udc80-\udcff]")


@dataclass(frozen=True, eq=False, kw_only=True)
class PretrainedVocabulary:
    """One side of a model, as a `Vocabulary`.

    Attributes:
        size: The number of the model's ids, which may differ from that of pieces. 0 if unknown.
        opening, closing: The ids that `encode` puts around a text.
        forced: The ids that a search must start with.
        banned: Ids that the model's own settings keep out of outputs.
        continues_text: An output goes on from its source, as a language model's outside a chat.
    """

    tokenizer: Tokenizer
    size: int
    eos_ids: Ids
    pad_id: int = -1
    opening: Ids = ()
    closing: Ids = ()
    forced: Ids = ()
    banned: Ids = ()
    continues_text: bool = False

    def __len__(self) -> int:
        return self.size

    @property
    def eos_id(self) -> int:
        return self.eos_ids[0]

    @property
    def unknown_id(self) -> int:
        return self.tokenizer.unknown_id

    @functools.cached_property
    def special_ids(self) -> Ids:
        spare = range(self.tokenizer.size or self.size, self.size)
        return tuple(sorted({*self.banned, *spare} - {*self.eos_ids, *self.forced}))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = [[*self.opening, *self.tokenizer.encode(text), *self.closing] for text in texts]
        highest = max((max(ids) for ids in encoded if ids), default=0)
        if self.size and highest >= self.size:
            raise InputError(
                f"The model has no embedding for '{self.tokenizer.piece(highest) or highest}', "
                "though its tokenizer has that piece. Remove it from the text."
            )
        return encoded

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        rows = ([int(token) for token in row if token not in self._textless] for row in ids)
        return list(map(self.tokenizer.decode, rows))

    @functools.cached_property
    def pieces(self) -> Sequence[str]:
        return [
            _printable(spelt) or self.tokenizer.piece(token) or f"<{token}>"
            for token, spelt in enumerate(self.piece_bytes)
        ]

    @functools.cached_property
    def piece_bytes(self) -> Sequence[bytes]:
        """Each id is decoded between two words, which works whatever the kind of tokenizer."""
        if not self.size:
            return []
        decode = self.tokenizer.decode
        word = next(n for n in self._printing() if decode([n]).strip(" \ufffd"))
        head = len(decode([word]))
        tail = len(decode([word, word])) - head
        spelt = [b""] * self.size
        for token in self._printing():
            text = decode([word, token, word])[head:-tail]
            is_whole = "\ufffd" not in text
            spelt[token] = text.encode() if is_whole else _bytes(self.tokenizer.piece(token) or "")
        return spelt

    @functools.cached_property
    def drops_opening_space(self) -> bool:
        spaced = (n for n, spelt in enumerate(self.piece_bytes) if spelt.startswith(b" "))
        first = next(spaced, None)
        return (
            first is not None and self.decode([[first]])[0].encode() == self.piece_bytes[first][1:]
        )

    @functools.cached_property
    def _textless(self) -> frozenset[int]:
        return frozenset({*self.tokenizer.textless, *self.eos_ids, *self.special_ids, self.pad_id})

    def _printing(self) -> list[int]:
        return [token for token in range(self.size) if token not in self._textless]


def _bytes(piece: str) -> bytes:
    """Of a piece that holds part of a character."""
    if piece.startswith("<0x"):
        return printed(piece)
    return bytes(map(_BYTES.__getitem__, piece)) if _BYTES.keys() >= set(piece) else b""


def _printable(spelt: bytes) -> str:
    """
    >>> _printable(" für\\n".encode() + "中".encode()[:2])
    '▁für<0x0A><0xE4><0xB8>'
    """

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"<0x{byte:02X}>" for byte in match[0].encode(errors="surrogateescape"))

    return _UNSEEN.sub(escaped, spelt.decode(errors="surrogateescape").replace(" ", "▁"))
