"""Tokenizers made elsewhere, behind one small interface."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxgen.errors import InputError

Ids = tuple[int, ...]
_SENTINEL = re.compile(r"▁?<extra_id_\d+>")  # T5's mark the gaps that an output fills: text


class Tokenizer:
    """Around any object with `encode(text) -> ids` and `decode(ids) -> text`.

    `opening` and `closing` are the special ids that belong around a text, which `encode` leaves
    out. `textless` ids print nothing. `size` is the number of ids, if that is known.
    """

    opening: Ids = ()
    closing: Ids = ()
    textless: Collection[int] = ()
    unknown_id = -1
    size: int | None = None

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def encode(self, text: str) -> list[int]:
        return list(map(int, self._inner.encode(text)))

    def decode(self, ids: list[int]) -> str:
        return self._inner.decode(ids)

    def piece(self, token: int) -> str | None:
        return None

    def id_of(self, piece: str) -> int | None:
        return None


class FastTokenizer(Tokenizer):
    """A `CompiledTokenizer` with padding and truncation off, and its tokenizer.json."""

    def __init__(self, inner: Any, described: Mapping[str, Any]) -> None:
        super().__init__(inner)
        listed = described.get("added_tokens") or ()
        added = {inner.token_to_id(token["content"]): token for token in listed}
        self.size = max(inner.get_vocab_size(with_added_tokens=False) - 1, *added, 0) + 1
        self.textless = {
            n
            for n, token in added.items()
            if token.get("special") and not _SENTINEL.match(token["content"])
        }
        unknown = self.id_of(described["model"].get("unk_token") or "<unk>")
        self.unknown_id = -1 if unknown is None else unknown
        bare, framed = self.encode("a"), inner.encode("a").ids
        start = next((n for n in range(len(framed)) if framed[n : n + len(bare)] == bare), 0)
        self.opening, self.closing = tuple(framed[:start]), tuple(framed[start + len(bare) :])

    def encode(self, text: str) -> list[int]:
        return self._inner.encode(text, add_special_tokens=False).ids

    def decode(self, ids: list[int]) -> str:
        return self._inner.decode(ids, skip_special_tokens=False)

    def piece(self, token: int) -> str | None:
        return self._inner.id_to_token(token)

    def id_of(self, piece: str) -> int | None:
        return self._inner.token_to_id(piece)


class SentencePieceFile(Tokenizer):
    """A SentencePiece model. Its texts close with its end token.

    Args:
        ids: Each piece's id, where the model numbers them in its own way, as Marian and M2M do.
        added: Further pieces, which take the next ids. They stand for no text, but for sentinels.
    """

    def __init__(
        self, path: Path, ids: Mapping[str, int] | None = None, added: Sequence[str] = ()
    ) -> None:
        import sentencepiece

        try:
            super().__init__(sentencepiece.SentencePieceProcessor(model_file=str(path)))
        except (OSError, RuntimeError):
            raise InputError(f"{path} is not a SentencePiece model. Check the path.") from None
        own = self._inner.id_to_piece(list(range(len(self._inner))))
        self._ids = dict(ids or {piece: n for n, piece in enumerate(own)})
        self._ids |= {piece: n for n, piece in enumerate(added, len(self._ids))}
        self._pieces = {n: piece for piece, n in self._ids.items()}
        self.size = max(self._pieces) + 1
        self.unknown_id = self._ids.get(own[self._inner.unk_id()], -1)
        end = self.id_of("</s>" if ids or self._inner.eos_id() < 0 else own[self._inner.eos_id()])
        self.closing = () if end is None else (end,)

        controls = [piece for n, piece in enumerate(own) if self._inner.is_control(n)]
        marks = self._ids.keys() & {"<s>", "</s>", "<pad>", "<unk>", *controls, *added}
        self.textless = {self._ids[piece] for piece in marks if not _SENTINEL.match(piece)}
        # These are never split, and neither is the `>>fra<<` that asks Marian for a language.
        self._whole = re.compile(f"({'|'.join([*map(re.escape, sorted(marks)), '^>>.*?<<'])})")

    def encode(self, text: str) -> list[int]:
        pieces: list[str] = []
        for place, part in enumerate(self._whole.split(text)):
            is_whole = place % 2 and part in self._ids
            pieces += [part] if is_whole else self._inner.encode(part, out_type=str)
        return [self._ids.get(piece, self.unknown_id) for piece in pieces]

    def decode(self, ids: list[int]) -> str:
        spelt = b"".join(printed(self._pieces.get(token, "")) for token in ids)
        return spelt.decode(errors="replace").removeprefix(" ")

    def piece(self, token: int) -> str | None:
        return self._pieces.get(token)

    def id_of(self, piece: str) -> int | None:
        return self._ids.get(piece)


def printed(piece: str) -> bytes:
    """What a piece in SentencePiece's spelling stands for.

    >>> printed("<0x0A>"), printed("▁a")
    (b'\\n', b' a')
    """
    is_byte = re.fullmatch("<0x[0-9A-F]{2}>", piece)
    return bytes.fromhex(piece[3:5]) if is_byte else piece.replace("▁", " ").encode()
