"""Small random Transformers, which between them use every option."""

import functools

import numpy as np

from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.weights import assemble, weight_shapes

_BIASES = dict.fromkeys(["query_key_value_bias", "attention_output_bias", "feedforward_bias"], True)
FORMS = {
    "relative": {"encoder_layers": 1, "positions": "relative", "norm": "rms", "output_scale": 0.7}
    | {"relative_buckets": 8, "relative_distance": 6, "attention_scale": 1.0},
    "post-norm": {"encoder_layers": 1, "positions": "learned", "max_positions": 64, **_BIASES}
    | {"pre_norm": False, "embedding_norm": True, "position_offset": 2, "logit_bias": True}
    | {"activation": "gelu"},
    "sinusoidal": {"encoder_layers": 2, "positions": "sinusoidal", "source_vocab_size": 20}
    | {"embedding_scale": 2.0, "tied_output": False},
    "rotary": {"encoder_layers": 0, "key_value_heads": 1, "norm": "rms", "query_key_norm": True}
    | {"gated": True, "activation": "silu"},
    "learned": {"encoder_layers": 0, "positions": "learned", "max_positions": 64, **_BIASES}
    | {"activation": "gelu_tanh"},
}


@functools.cache
def transformer(form, seed=0, vocab=20, **changes):
    sizes = {"width": 8, "heads": 2, "key_value_heads": 2, "head_size": 6, "feedforward_size": 10}
    fields = sizes | {"decoder_layers": 2} | FORMS[form] | changes
    config, random = TransformerConfig(vocab_size=vocab, **fields), np.random.default_rng(seed)
    weights = {
        name: (0.4 * random.standard_normal(shape) + name.endswith("scale")).astype(np.float32)
        for name, shape in weight_shapes(config).items()
    }
    return assemble(config, weights)
