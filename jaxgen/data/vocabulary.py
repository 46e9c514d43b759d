"""Text to ids and back, through SentencePiece."""

import functools
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Protocol

from pydantic import Field, field_validator

from jaxgen.data.layout import OPENING_SPACE, decompose, escape, recompose, unescape
from jaxgen.data.lines import compose
from jaxgen.data.sources import split_columns, split_tags
from jaxgen.data.word_cache import WordCache
from jaxgen.errors import InputError
from jaxgen.settings import Settings

Kind = Literal["bpe", "unigram", "char", "word", "symbol"]
"""`symbol` is `word` with no limit of size, so that the rarest phone has a piece too."""
PieceCount = Annotated[int, Field(ge=8, le=1_000_000)]
_LONGEST_PIECE = 64  # characters, with room to spare; spares tokenising all of a huge line
_LONGEST_SAMPLE = 16_384  # characters; SentencePiece's BPE aborts on much longer words
_RARE = 1e-4  # a character's share of the text
_SHARE_FOR_RARE = 0.02  # of a vocabulary's size
# Text never spells these pieces, since they hold a space.
_NEXT_COLUMN, _TAG = "<next column>", "<tag {}>"


class VocabularySettings(Settings):
    """Only rare characters may exceed a size. A joint vocabulary takes the target's settings."""

    source_kind: Kind = "bpe"
    target_kind: Kind = "bpe"
    source_size: PieceCount = 4000
    target_size: PieceCount = 4000
    decompose_source: bool = False  # Whether accents and Korean's jamo are characters of their own.
    decompose_target: bool = False
    columns: str = "text"  # What each column of a source holds, as in `text,tags`.

    @field_validator("columns")
    @classmethod
    def _check_columns(cls, columns: str) -> str:
        if set(columns.split(",")) - {"tags"} != {"text"}:
            raise ValueError(
                f"vocabulary.columns={columns}: write text or tags for each column of a source, "
                "as in text,tags. At least one must be text."
            )
        return columns

    @property
    def column_kinds(self) -> list[str]:
        return self.columns.split(",")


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
    """A SentencePiece model. Tags, and the mark between columns, are its control pieces."""

    pad_id, bos_id, eos_id, unknown_id = 0, 1, 2, 3
    eos_ids = (eos_id,)
    drops_opening_space = True

    def __init__(
        self, serialised: bytes, decomposes: bool = False, columns: Sequence[str] = ("text",)
    ) -> None:
        import sentencepiece  # Checking a config imports this module, and should not wait for it.

        self.serialised, self.decomposes, self._columns = serialised, decomposes, columns
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialised)
        self._escaped_pieces: list[str] = self._processor.id_to_piece(list(range(len(self))))
        marks = itertools.takewhile(
            self._processor.is_control, range(self.unknown_id + 1, len(self))
        )
        self._marks = {self._escaped_pieces[n]: n for n in marks}
        self.special_ids = (self.pad_id, self.bos_id, self.unknown_id, *self._marks.values())
        self._known = set("".join(p for p in self._escaped_pieces if p not in self._marks))
        self._words = WordCache(self._encode_one, self.unknown_id)

    @classmethod
    def read(
        cls, path: Path, decomposes: bool = False, columns: Sequence[str] = ("text",)
    ) -> "SentencePieceTokenizer":
        try:
            if serialised := path.read_bytes():
                return cls(serialised, decomposes, columns)
        except RuntimeError:
            pass
        raise InputError(f"{path} is damaged: it is not a SentencePiece model. Restore it.")

    @classmethod
    def learn(
        cls,
        texts: Iterable[str],
        alphabet: set[str],
        kind: Kind,
        size: int,
        decomposes: bool = False,
        tags: Iterable[str] | None = None,
    ) -> "SentencePieceTokenizer":
        """Every character of `alphabet` gets a piece. Many rare ones come on top of `size`.

        So do `tags`, which are None unless the sources have several columns.
        """
        import sentencepiece

        spell = decompose if decomposes else str
        if kind == "symbol":
            sample = sorted(
                {one for text in texts for one in spell(escape(text)).split(" ")} - {""}
            )
            kind, size = "word", len(sample) + 9
        else:
            sample = [spell(escape(text[:_LONGEST_SAMPLE])) for text in texts]
        marks = [] if tags is None else [_NEXT_COLUMN, *sorted(set(map(_tag_piece, tags)))]
        if kind != "word":
            counts = Counter("".join(sample))
            letters = {part for c in alphabet - {" "} for part in spell(escape(c))}
            letters |= counts.keys() - {" "}
            fewest = _RARE * counts.total()
            rare = sum(counts[letter] < fewest for letter in letters)
            size = max(size, size + rare - int(_SHARE_FOR_RARE * size), len(letters) + 9)
            sample += sorted(letters)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type=kind,
            vocab_size=size + len(marks),
            control_symbols=marks,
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
        last_special = max(self.special_ids)
        return [text.encode() if n > last_special else b"" for n, text in enumerate(texts)]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if len(self._columns) == 1:
            for ids in (found := self._encode_text(texts)):
                ids.append(self.eos_id)
            return found
        cells = zip(*(split_columns(text, len(self._columns)) for text in texts), strict=True)
        columns = [
            self._encode_tags(column) if kind == "tags" else self._encode_text(column)
            for kind, column in zip(self._columns, cells, strict=False)
        ]
        mark = self._marks[_NEXT_COLUMN]
        joined = (
            [n for ids in row for n in (mark, *ids)][1:] if any(row) else []
            for row in zip(*columns, strict=True)
        )
        return [[*ids, self.eos_id] for ids in joined]

    def _encode_tags(self, cells: Sequence[str]) -> list[list[int]]:
        pieces = (map(_tag_piece, split_tags(cell)) for cell in cells)
        return [[self._marks.get(piece, self.unknown_id) for piece in row] for row in pieces]

    def _encode_text(self, texts: Sequence[str]) -> list[list[int]]:
        # BPE's scores are ranks. A unigram model's ties depend on the words before.
        if not self._processor.get_score(len(self) - 1).is_integer():
            return self._encode_whole(texts)
        found = list(map(self._words.encode, texts))
        places = [place for place, ids in enumerate(found) if self.unknown_id in ids]
        for place, ids in zip(places, self._encode_whole([texts[n] for n in places]), strict=True):
            found[place] = ids
        return found

    def _encode_whole(self, texts: Sequence[str]) -> list[list[int]]:
        found = self._processor.encode(list(map(self._spelt, texts))) if texts else []
        for place, ids in enumerate(found):
            if self.unknown_id in ids:  # In a vocabulary of words, a tab joins two into a new one.
                apart = self._encode_one(tidy(texts[place]))
                found[place] = min(ids, apart, key=lambda row: row.count(self.unknown_id))
        return found

    def _encode_one(self, text: str) -> list[int]:
        return self._processor.encode(self._spelt(text))

    def _spelt(self, text: str) -> str:
        return (decompose if self.decomposes else str)(escape(text, self._known))

    @functools.cached_property
    def _printed(self) -> list[str]:
        pieces = enumerate(self.piece_bytes)
        return [" ⁇ " if n == self.unknown_id else spelt.decode() for n, spelt in pieces]

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        printed = self._printed
        texts = ["".join([printed[n] for n in row]) for row in ids]
        texts = list(map(recompose, texts)) if self.decomposes else texts
        if OPENING_SPACE in self._known:
            return [text.removeprefix(" ") for text in texts]
        return [text.lstrip(" ") for text in texts]


def _tag_piece(tag: str) -> str:
    return _TAG.format(escape(tag))
