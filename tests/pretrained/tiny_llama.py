"""A random Llama in transformers' file format, and its log-probabilities in plain numpy."""

import json

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

WIDTH, HEADS, KEY_HEADS, SIZE, INNER, POSITIONS, BASE, SLOWER = 8, 4, 2, 4, 6, 24, 100.0, 2.0
BYTES = [*map(chr, [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x144)])]
END, END_OF_TURN, VOCAB = 256, 257, 260
CHAT = "{{ '[' + messages[0].content + eos_token }}{% if add_generation_prompt %}]\n{% endif %}"

# Written out, since tokenizers 1 saves a newer format than transformers reads.
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
_FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
_TOKENIZER = {
    "version": "1.0",
    "added_tokens": [
        {"id": END, "content": "<end>", **_FLAGS},
        {"id": END_OF_TURN, "content": "<turn>", **_FLAGS},
    ],
    "pre_tokenizer": _BYTE_LEVEL,
    "decoder": _BYTE_LEVEL,
    "model": {"type": "BPE", "vocab": {piece: n for n, piece in enumerate(BYTES)}, "merges": []},
}
_SHAPES = {
    "embed_tokens": (VOCAB, WIDTH),
    "norm": (WIDTH,),
    "layers.0.input_layernorm": (WIDTH,),
    "layers.0.self_attn.q_proj": (HEADS * SIZE, WIDTH),
    "layers.0.self_attn.k_proj": (KEY_HEADS * SIZE, WIDTH),
    "layers.0.self_attn.v_proj": (KEY_HEADS * SIZE, WIDTH),
    "layers.0.self_attn.o_proj": (WIDTH, HEADS * SIZE),
    "layers.0.post_attention_layernorm": (WIDTH,),
    "layers.0.mlp.gate_proj": (INNER, WIDTH),
    "layers.0.mlp.up_proj": (INNER, WIDTH),
    "layers.0.mlp.down_proj": (WIDTH, INNER),
}
_random = np.random.default_rng(0)
WEIGHTS = {
    name: _random.normal(len(shape) == 1, 0.5, shape).astype(ml_dtypes.bfloat16)
    for name, shape in _SHAPES.items()
}


def save_llama(folder, generation=(), chat=CHAT, **changes):
    """In bfloat16 and two shards, with its tied table under the output layer's name."""
    saved = {f"model.{name}.weight": weight for name, weight in WEIGHTS.items()}
    saved["lm_head.weight"] = saved.pop("model.embed_tokens.weight")
    shards = {name: f"model-{n % 2}.safetensors" for n, name in enumerate(saved)}
    for shard in set(shards.values()):
        save_file({name: saved[name] for name in saved if shards[name] == shard}, folder / shard)

    config = {
        "model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": VOCAB,
        "hidden_size": WIDTH, "num_attention_heads": HEADS, "num_key_value_heads": KEY_HEADS,
        "head_dim": SIZE, "intermediate_size": INNER, "num_hidden_layers": 1,
        "max_position_embeddings": POSITIONS, "tie_word_embeddings": True, "rope_theta": BASE,
        "rope_scaling": {"type": "linear", "factor": SLOWER},
    }  # fmt: skip
    for name, entries in {
        "config": config | changes,
        "generation_config": {"eos_token_id": [END, END_OF_TURN], **dict(generation)},
        "tokenizer": _TOKENIZER,
        "tokenizer_config": {"eos_token": "<turn>", "chat_template": chat},
        "model.safetensors.index": {"weight_map": shards},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(entries))
    return folder


def plain_log_probs(prompt, output):
    """Of each token of the output, from one pass over both."""
    weights = {name.split(".")[-1]: weight.astype(float) for name, weight in WEIGHTS.items()}
    x = weights["embed_tokens"][[*prompt, *output[:-1]]]
    turns = np.exp(
        1j * np.outer(np.arange(len(x)) / SLOWER, BASE ** -(np.arange(0, SIZE, 2) / SIZE))
    )

    def norm(name, x):
        return x / np.sqrt((x**2).mean(1, keepdims=True) + 1e-6) * weights[name]

    def rotated(head):
        return (head[:, : SIZE // 2] + 1j * head[:, SIZE // 2 :]) * turns

    normed, heads = norm("input_layernorm", x), []
    keys, values = (np.hsplit(normed @ weights[f"{p}_proj"].T, KEY_HEADS) for p in "kv")
    for n, query in enumerate(np.hsplit(normed @ weights["q_proj"].T, HEADS)):
        shared = n * KEY_HEADS // HEADS
        odds = np.tril(np.exp((rotated(query) @ rotated(keys[shared]).conj().T).real / SIZE**0.5))
        heads.append(odds / odds.sum(1, keepdims=True) @ values[shared])
    x = x + np.hstack(heads) @ weights["o_proj"].T
    gate, up = (
        norm("post_attention_layernorm", x) @ weights[f"{p}_proj"].T for p in ("gate", "up")
    )
    x = x + (gate / (1 + np.exp(-gate)) * up) @ weights["down_proj"].T
    logits = norm("norm", x)[len(prompt) - 1 :] @ weights["embed_tokens"].T
    return logits[range(len(output)), output] - np.logaddexp.reduce(logits, axis=1)
