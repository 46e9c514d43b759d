"""Text to ids and back, through SentencePiece."""

import functools
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Protocol

from pydantic import Field

from jaxgen.errors import InputError
from jaxgen.settings import Settings

Kind = Literal["bpe", "unigram", "char", "word"]
PieceCount = Annotated[int, Field(ge=8, le=1_000_000)]
_LONGEST_PIECE = 64  # characters, with room to spare; spares tokenising all of a huge line
_LONGEST_SAMPLE = 16_384  # characters; SentencePiece's BPE aborts on much longer words
_RESERVED = re.compile("[\0▅]")  # SentencePiece learns nothing from a text that holds one


class VocabularySettings(Settings):
    """Sizes are upper bounds. A joint vocabulary follows the target's settings."""

    source_kind: Kind = "bpe"
    target_kind: Kind = "bpe"
    source_size: PieceCount = 4000
    target_size: PieceCount = 4000


class Vocabulary(Protocol):
    """What the text layer needs of one side's tokenizer."""

    pad_id: int
    unknown_id: int

    @property
    def pieces(self) -> Sequence[str]:
        """Each id's piece, with `▁` for a space."""

    @property
    def special_ids(self) -> tuple[int, ...]:
        """Ids that stand for no text, and so never belong in an output. Not the end token."""

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Ids, with the end token."""

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]: ...


def tidy(text: str) -> str:
    """Composed accents and single spaces. Nothing else changes, so outputs keep their spelling."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def encode_within(
    vocabulary: Vocabulary, texts: Sequence[str], most: int
) -> list[tuple[list[int], bool]]:
    """For each text, at most `most` ids, and whether it had to be cut.

    A cut text keeps what closes every text: the end token, or the rest of a template.
    """
    room = most * _LONGEST_PIECE
    texts = [text if len(text) < room else tidy(text) for text in texts]
    frame, *encoded = vocabulary.encode(["", *(text[:room] for text in texts)])

    def cut(ids: list[int]) -> list[int]:
        pairs = zip(frame[::-1], ids[::-1], strict=False)
        closing = min(sum(itertools.takewhile(bool, (a == b for a, b in pairs))), most)
        return ids[: most - closing] + ids[len(ids) - closing :]

    return [
        (cut(ids) if len(ids) > most else ids, len(ids) > most or len(text) > room)
        for text, ids in zip(texts, encoded, strict=True)
    ]


class SentencePieceTokenizer:
    """A SentencePiece model."""

    pad_id, bos_id, eos_id, unknown_id = 0, 1, 2, 3
    special_ids = (pad_id, bos_id, unknown_id)

    def __init__(self, serialised: bytes) -> None:
        import sentencepiece  # Checking a config imports this module, and should not wait for it.

        self.serialised = serialised
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialised)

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
        """Every character of `alphabet` gets a piece, even where that takes more than `size`.

        SentencePiece keeps three for itself: NUL and `▅` stay unknown, and `▁` is a space.
        """
        import sentencepiece

        sample = [_RESERVED.sub(" ", text[:_LONGEST_SAMPLE]) for text in texts]
        if kind != "word":
            sample += sorted(alphabet - {" "})
            size = max(size, len(alphabet) + 8)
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
        return self._processor.id_to_piece(list(range(len(self))))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self._processor.encode([tidy(text) for text in texts], add_eos=True)

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        return [self._processor.decode(list(row)) for row in ids]
