"""The encoder-decoder's settings, apart from the model so that checking them needs no jax."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from jaxgen.settings import Settings

Size = Annotated[int, Field(ge=1, le=16384)]


class LSTMSettings(Settings):
    kind: Literal["lstm"] = "lstm"
    embedding_size: Size = 128
    hidden_size: Size = 256
    layers: Annotated[int, Field(ge=1, le=16)] = 1
    bidirectional: bool = True
    reverse_source: bool = False
    first_state: Literal["zero", "embedding-sum"] = "zero"
    embeddings: Literal["separate", "shared"] = "separate"
    tied_output: bool = True
    attention: Literal["none", "dot", "bilinear", "additive", "monotonic"] = "bilinear"
    input_feeding: bool = False
    copy_source: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.bidirectional and self.hidden_size % 2:
            raise ValueError("model.hidden_size must be even: each direction gets half of it.")
        if self.copy_source and self.attention == "none":
            raise ValueError("model.copy_source needs attention. Set model.attention=bilinear.")
        if self.input_feeding and self.attention == "monotonic":
            raise ValueError(
                "model.input_feeding needs soft attention. Set model.attention=bilinear."
            )
        return self

    @property
    def joint_vocabulary(self) -> bool:
        """Whether an id must mean the same piece in the source and in the target."""
        return self.embeddings == "shared" or self.copy_source
