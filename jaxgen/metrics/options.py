"""The options of the built-in metrics."""

import re
from dataclasses import dataclass
from typing import Literal

from jaxgen.errors import InputError, unknown_name


@dataclass(frozen=True, kw_only=True)
class Options:
    """One set of options serves all metrics; each metric reads those that concern it."""

    lowercase: bool = False
    language: str | None = None
    tokenizer: str | None = None
    rouge_stem: bool = True
    rouge_references: Literal["mean", "best"] = "mean"
    rouge_sentences: Literal["auto", "lines"] = "auto"
    bertscore_model: str | None = None
    bertscore_layer: int | None = None
    bertscore_idf: bool = False
    bertscore_prefix_space: bool = False

    def __post_init__(self) -> None:
        if self.rouge_references not in ("mean", "best"):
            raise unknown_name("rouge_references", self.rouge_references, ("mean", "best"))
        if self.rouge_sentences not in ("auto", "lines"):
            raise unknown_name("rouge_sentences", self.rouge_sentences, ("auto", "lines"))
        if self.language is not None:
            code = re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", self.language.lower())
            if not code:
                raise InputError(f"'{self.language}' is no language code. Write en, de, zh, ...")
            object.__setattr__(self, "language", code[1])

    @property
    def case(self) -> str:
        """As a signature spells it."""
        return "lc" if self.lowercase else "mixed"
