"""BPE never merges across a space, so a word that has been split once need only be looked up."""

from collections.abc import Callable

_MOST_WORDS = 100_000
_LONGEST_WORD = 64  # characters


class WordCache(dict[str, tuple[int, ...]]):
    """`unknown_id` among a text's ids means that only encoding it whole gives the right ones."""

    def __init__(self, encode_word: Callable[[str], list[int]], unknown_id: int) -> None:
        self._encode_word, self._unknown_id = encode_word, unknown_id

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for word in text.split(" "):
            ids += self[word]
        return ids

    def __missing__(self, word: str) -> tuple[int, ...]:
        # How white space is read depends on what stands around it.
        if not (0 < len(word) <= _LONGEST_WORD and word.isprintable()) or "▁" in word:
            return (self._unknown_id,)
        if len(self) >= _MOST_WORDS:
            self.clear()
        ids = self[word] = tuple(self._encode_word(word))
        return ids
