"""Text to ids and back, through SentencePiece."""

import functools
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Protocol

from pydantic import Field

from jaxgen.data.layout import OPENING_SPACE, escape, unescape
from jaxgen.data.lines import compose
from jaxgen.errors import InputError
from jaxgen.settings import Settings

Kind = Literal["bpe", "unigram", "char", "word"]
PieceCount = Annotated[int, Field(ge=8, le=1_000_000)]
_LONGEST_PIECE = 64  # characters, with room to spare; spares tokenising all of a huge line
_LONGEST_SAMPLE = 16_384  # characters; SentencePiece's BPE aborts on much longer words
_RARE = 1e-4  # a character's share of the text
_SHARE_FOR_RARE = 0.02  # of a vocabulary's size


class VocabularySettings(Settings):
    """Sizes are upper bounds, but for rare characters. A joint vocabulary is as the target's."""

    source_kind: Kind = "bpe"
    target_kind: Kind = "bpe"
    source_size: PieceCount = 4000
    target_size: PieceCount = 4000


class Vocabulary(Protocol):
    """What the text layer needs of one side's tokenizer."""

    @property
    def pad_id(self) -> int: ...

    @property
    def unknown_id(self) -> int: ...

    @property
    def pieces(self) -> Sequence[str]:
        """Each id's piece, with `▁` for a space."""

    @property
    def piece_bytes(self) -> Sequence[bytes]:
        """What each id prints, which may be part of a character."""

    @property
    def drops_opening_space(self) -> bool: ...

    @property
    def eos_ids(self) -> tuple[int, ...]: ...

    @property
    def special_ids(self) -> tuple[int, ...]:
        """Ids that stand for no text, and so never belong in an output. Not the end token."""

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Ids, with the end token."""

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]: ...


def tidy(text: str) -> str:
    """Composed accents and single spaces, for telling whether two texts say the same."""
    return " ".join(compose(text).replace("\ufeff", "").split())


def encode_within(
    vocabulary: Vocabulary, texts: Sequence[str], most: int
) -> list[tuple[list[int], bool]]:
    """For each text, at most `most` ids, and whether it had to be cut.

    A cut text keeps what closes every text: the end token, or the rest of a template.
    """
    room = most * _LONGEST_PIECE
    heads = [text[:room] if len(text) > room and len(tidy(text)) > room else text for text in texts]
    frame, *encoded = vocabulary.encode(["", *heads])

    def cut(ids: list[int]) -> list[int]:
        pairs = zip(frame[::-1], ids[::-1], strict=False)
        closing = min(sum(itertools.takewhile(bool, (a == b for a, b in pairs))), most)
        return ids[: most - closing] + ids[len(ids) - closing :]

    return [
        (cut(ids) if len(ids) > most else ids, len(ids) > most or len(head) < len(text))
        for text, head, ids in zip(texts, heads, encoded, strict=True)
    ]


class SentencePieceTokenizer:
    """A SentencePiece model."""

    pad_id, bos_id, eos_id, unknown_id = 0, 1, 2, 3
    eos_ids = (eos_id,)
    special_ids = (pad_id, bos_id, unknown_id)
    drops_opening_space = True

    def __init__(self, serialised: bytes) -> None:
        import sentencepiece  # Checking a config imports this module, and should not wait for it.

        self.serialised = serialised
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialised)
        self._escaped_pieces: list[str] = self._processor.id_to_piece(list(range(len(self))))
        self._known = set("".join(self._escaped_pieces))

    @classmethod
    def read(cls, path: Path) -> "SentencePieceTokenizer":
        try:
            if serialised := path.read_bytes():
                return cls(serialised)
        except RuntimeError:
            pass
        raise InputError(f"{path} is damaged: it is not a SentencePiece model. Restore it.")

    @classmethod
    def learn(
        cls, texts: Iterable[str], alphabet: set[str], kind: Kind, size: int
    ) -> "SentencePieceTokenizer":
        """Every character of `alphabet` gets a piece. Many rare ones come on top of `size`."""
        import sentencepiece

        sample = [escape(text[:_LONGEST_SAMPLE]) for text in texts]
        if kind != "word":
            counts = Counter("".join(sample))
            letters = set(map(escape, alphabet - {" "})) | counts.keys() - {" "}
            fewest = _RARE * counts.total()
            rare = sum(counts[letter] < fewest for letter in letters)
            size = max(size, size + rare - int(_SHARE_FOR_RARE * size), len(letters) + 9)
            sample += sorted(letters)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type=kind,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=4 * _LONGEST_SAMPLE,
            pad_id=cls.pad_id,
            bos_id=cls.bos_id,
            eos_id=cls.eos_id,
            unk_id=cls.unknown_id,
            # SentencePiece drops text that spells a special piece, and corpora do hold "<unk>".
            unk_piece="<unk piece>",
            pad_piece="<pad piece>",
            bos_piece="<bos piece>",
            eos_piece="<eos piece>",
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def __len__(self) -> int:
        return len(self._processor)

    @functools.cached_property
    def pieces(self) -> Sequence[str]:
        return list(map(unescape, self._escaped_pieces))

    @functools.cached_property
    def piece_bytes(self) -> Sequence[bytes]:
        """What each id prints. Unlike `pieces`, it tells a space from a `▁` of the text."""
        texts = (unescape(piece.replace("▁", " ")) for piece in self._escaped_pieces)
        return [text.encode() if n > self.unknown_id else b"" for n, text in enumerate(texts)]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        found = self._processor.encode([escape(text, self._known) for text in texts], add_eos=True)
        for place, ids in enumerate(found):
            if self.unknown_id in ids:  # In a vocabulary of words, a tab joins two into a new one.
                apart = self._processor.encode(
                    escape(tidy(texts[place]), self._known), add_eos=True
                )
                found[place] = min(ids, apart, key=lambda row: row.count(self.unknown_id))
        return found

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        printed, unknown = self.piece_bytes, " ⁇ ".encode()
        rows = ([unknown if n == self.unknown_id else printed[n] for n in row] for row in ids)
        texts = [b"".join(row).decode() for row in rows]
        if OPENING_SPACE in self._known:
            return [text.removeprefix(" ") for text in texts]
        return [text.lstrip(" ") for text in texts]
