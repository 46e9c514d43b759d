"""M2M-100 (Fan et al. 2021) and NLLB-200: BART's layers, normalised first, with sinusoids."""

from typing import Any

from jaxgen.models.pretrained.bart import Bart
from jaxgen.models.pretrained.family import Activation, Id


class M2M(Bart, frozen=True):
    ARCHITECTURES = ("M2M100ForConditionalGeneration",)

    activation_function: Activation = "relu"
    scale_embedding: bool = True
    pad_token_id: Id = 1

    def layers(self) -> dict[str, Any]:
        half = self.d_model // 2
        return super().layers() | {
            "pre_norm": True,
            "embedding_norm": False,
            "logit_bias": False,
            "positions": "sinusoidal",
            "position_offset": self.pad_token_id + 1,
            "frequencies": tuple(10000 ** (-i / (half - 1)) for i in range(half)),
        }
