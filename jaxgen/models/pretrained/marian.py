"""Marian (Junczys-Dowmunt et al. 2018), as in OPUS-MT: BART's layers with sinusoidal positions."""

from typing import Any

from jaxgen.models.pretrained.bart import Bart
from jaxgen.models.pretrained.family import Id, Size


class Marian(Bart, frozen=True):
    ARCHITECTURES = ("MarianMTModel",)

    decoder_vocab_size: Size | None = None
    eos_token_id: Id | list[Id] | None = 0
    decoder_start_token_id: Id | None = 58100

    def layers(self) -> dict[str, Any]:
        own = {"positions": "sinusoidal", "position_offset": 0, "embedding_norm": False}
        if not self.share_encoder_decoder_embeddings:
            own["source_vocab_size"] = self.vocab_size
            own["vocab_size"] = self.decoder_vocab_size or self.vocab_size
        return super().layers() | own
