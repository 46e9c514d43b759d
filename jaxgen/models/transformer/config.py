"""Everything in which one Transformer differs from another, but for its weights."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class TransformerConfig:
    """With no encoder layers this is a language model, and with no decoder layers a BERT.

    Attributes:
        source_vocab_size: If set, the encoder has a table of embeddings of its own.
        key_value_heads: Fewer than `heads` is grouped-query attention.
        gated: The feed-forward block multiplies its activation by a second projection.
        pre_norm: Each block normalises its input, and each stack its output. Otherwise each block
            normalises its sum with the residual.
        max_positions: The most tokens that a stack can read, if there is a limit.
        position_offset: Added to each position, if those are learned or sinusoidal.
        frequencies: In radians a position, for sinusoidal and rotary positions. The first half of a
            vector pairs with the second. By default 10000 ** (-i / half).
        rotary_scale: Multiplies the rotated queries and keys.
        attention_scale: Multiplies the attention scores. By default head_size ** -0.5.
        output_scale: Multiplies the features before the output layer.
        bos_id: The decoder's first token. A language model starts from its prompt instead.
    """

    vocab_size: int
    source_vocab_size: int | None = None
    width: int
    heads: int
    key_value_heads: int
    head_size: int
    feedforward_size: int
    encoder_layers: int
    decoder_layers: int

    activation: Literal["relu", "gelu", "gelu_tanh", "silu"] = "relu"
    gated: bool = False
    norm: Literal["layer", "rms"] = "layer"
    norm_epsilon: float = 1e-5
    pre_norm: bool = True
    embedding_norm: bool = False
    query_key_norm: bool = False

    positions: Literal["learned", "sinusoidal", "rotary", "relative"] = "rotary"
    max_positions: int | None = None
    position_offset: int = 0
    frequencies: tuple[float, ...] | None = None
    rotary_scale: float = 1.0
    relative_buckets: int = 32
    relative_distance: int = 128

    query_key_value_bias: bool = False
    attention_output_bias: bool = False
    feedforward_bias: bool = False
    logit_bias: bool = False
    tied_output: bool = True

    embedding_scale: float = 1.0
    attention_scale: float | None = None
    output_scale: float = 1.0

    bos_id: int = 1
    eos_ids: tuple[int, ...] = (2,)
