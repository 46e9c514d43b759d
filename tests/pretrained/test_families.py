"""Every family against tiny random models that transformers saved, tokenizers included."""

import numpy as np
import pytest

import jaxgen
from jaxgen.models.pretrained import published
from jaxgen.models.pretrained.files import Pretrained
from tests.pretrained.peer import ask

pytestmark = pytest.mark.peer

SOURCE = ">>deu<< Two  dogs\nwatch 中 the lazy fox, and a man jumps over the field!"
TARGET = "Zwei grüne Hunde laufen zu, und ein Mann"


def rotary(kind, **options):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 50.0, "factor": 4.0} | options}


def case(family, tokenizer, config=(), **saving):
    return {"family": family, "tokenizer": tokenizer, "config": dict(config), **saving}


TRAINED = {"original_max_position_embeddings": 32}
LLAMA_3 = rotary("llama3", low_freq_factor=1.0, high_freq_factor=4.0, **TRAINED) | {"head_dim": 12}
APART = {"share_encoder_decoder_embeddings": False}
CASES = {
    "t5": case("t5", "t5"),
    "t5-sentencepiece": case("t5", "t5", {"feed_forward_proj": "gated-silu"}, spm_only=True),
    "mt5": case("mt5", "t5"),
    "bart": case("bart", "bart", {"forced_bos_token_id": 0, "scale_embedding": True}),
    "marian": case("marian", "marian", {"activation_function": "swish", "scale_embedding": True}),
    "marian-two-vocabularies": case("marian", "marian-apart", APART),
    "m2m": case("m2m_100", "m2m"),
    "nllb": case("m2m_100", "nllb"),
    "gpt2": case("gpt2", "gpt2", dtype="float16"),
    "llama-sharded": case(
        "llama", "llama", {"attention_bias": True, "mlp_bias": True}, shard="9KB"
    ),
    "llama-linear": case("llama", "llama", rotary("linear"), dtype="bfloat16"),
    "llama-3": case("llama", "gpt2", LLAMA_3 | {"tie_word_embeddings": True}),
    "qwen2-yarn": case("qwen2", "qwen", rotary("yarn", **TRAINED) | {"hidden_size": 48}),
    "qwen3": case("qwen3", "qwen", {"head_dim": 8, "tie_word_embeddings": True}),
}


def their_answers(python, folder):
    return ask(
        python, "peer_tiny.py", folder=str(folder), cases=CASES, source=SOURCE, target=TARGET
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory, peer_python):
    folder = tmp_path_factory.mktemp("families")
    return folder, their_answers(peer_python, folder)


@pytest.mark.parametrize("name", CASES)
def test_ids_text_and_logits_are_transformers(name, saved):
    generator, theirs = jaxgen.load(f"hf:{saved[0] / name}"), saved[1][name]
    (source,), (target,) = generator.intake()([SOURCE]), generator.target.encode([TARGET])
    assert (source, target) == (theirs["source"], theirs["target"])
    # Their tokenizer for M2M prints the language, even when it skips special tokens.
    text = theirs["text"].removeprefix("__de__")
    assert generator.clean_up(*generator.target.decode([target])) == text

    model, previous = generator.model, [generator.model.bos_id, *target[:-1]]
    features, bias = model.features(np.int32(source), np.int32(previous)), model.output_layer().bias
    logits = features @ model.output_table.T + (0 if bias is None else bias)
    np.testing.assert_allclose(logits, theirs["logits"], atol=3e-4)


def test_transformers_loads_what_we_write(saved, tmp_path, peer_python):
    for name in CASES:
        (tmp_path / name).mkdir()
        files = Pretrained(saved[0] / name)
        published.write_model(files, published.read_weights(files), tmp_path / name)
    for name, found in their_answers(peer_python, tmp_path).items():
        assert (found["faults"], found["source"]) == ([], saved[1][name]["source"]), name
        np.testing.assert_allclose(
            found["logits"], saved[1][name]["logits"], atol=1e-5, err_msg=name
        )
