"""A random T5 in transformers' file format, and its log-probabilities in plain numpy."""

import json
import math

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, piece_normalizers, processors

PIECES = ["<pad>", "</s>", "<unk>", "▁", "▁a", "▁b", "a", "b", "c", "<extra_id_0>"]
VOCAB, WIDTH, HEADS, SIZE, INNER, BUCKETS, REACH = 12, 8, 2, 3, 10, 8, 11


def save_t5(folder, flan=False, **changes):
    config = {
        "model_type": "t5", "architectures": ["T5ForConditionalGeneration"], "vocab_size": VOCAB,
        "d_model": WIDTH, "d_kv": SIZE, "d_ff": INNER, "num_heads": HEADS, "num_layers": 1,
        "relative_attention_num_buckets": BUCKETS, "relative_attention_max_distance": REACH,
    }  # fmt: skip
    shapes = {"shared": (VOCAB, WIDTH)}
    if flan:
        config |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        config["num_decoder_layers"], shapes["lm_head"] = 2, (VOCAB, WIDTH)
    for stack, depth in ("encoder", 1), ("decoder", 1 + flan):
        kinds = ["SelfAttention", *["EncDecAttention"] * (stack == "decoder"), "DenseReluDense"]
        shapes[f"{stack}.final_layer_norm"] = (WIDTH,)
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"] = BUCKETS, HEADS
        for block, (place, kind) in ((n, pair) for n in range(depth) for pair in enumerate(kinds)):
            layer = f"{stack}.block.{block}.layer.{place}"
            shapes[f"{layer}.layer_norm"] = (WIDTH,)
            inner, ins, out = HEADS * SIZE, "qkv", "o"
            if kind == "DenseReluDense":
                inner, ins, out = INNER, ["wi_0", "wi_1"] if flan else ["wi"], "wo"
            shapes |= {f"{layer}.{kind}.{name}": (inner, WIDTH) for name in ins}
            shapes[f"{layer}.{kind}.{out}"] = WIDTH, inner
    random = np.random.default_rng(0)
    weights = {f"{k}.weight": random.normal(len(v) == 1, 0.5, v) for k, v in shapes.items()}
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config | changes))

    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in PIECES], unk_id=2))
    tokenizer.piece_normalizer = piece_normalizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens([piece for piece in PIECES if piece.startswith("<")])
    tokenizer.post_processor = processors.TemplateProcessing([{"seq": "A"}, {"ids": [1]}])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def plain_log_probs(folder, source, target):
    """Of each target token, from one pass over the whole target, with no cache and no padding."""
    weights = {k[: -len(".weight")]: v for k, v in load_file(folder / "model.safetensors").items()}
    flan = "lm_head" in weights

    def norm(name, x):
        return x / np.sqrt((x**2).mean(1, keepdims=True) + 1e-6) * weights[name]

    def attend(name, x, other, bias):
        parts = (
            y @ weights[f"{name}.{p}"].T for p, y in zip("qkv", (x, other, other), strict=True)
        )
        heads = []
        for q, k, v, b in zip(*(np.hsplit(part, HEADS) for part in parts), bias, strict=True):
            odds = np.exp(q @ k.T + b)
            heads.append(odds / odds.sum(1, keepdims=True) @ v)
        return np.hstack(heads) @ weights[f"{name}.o"].T

    def feed(name, x):
        if not flan:
            return np.maximum(x @ weights[f"{name}.wi"].T, 0) @ weights[f"{name}.wo"].T
        gate = x @ weights[f"{name}.wi_0"].T
        gate *= (1 + np.tanh(math.sqrt(2 / math.pi) * (gate + 0.044715 * gate**3))) / 2
        return (gate * (x @ weights[f"{name}.wi_1"].T)) @ weights[f"{name}.wo"].T

    def run(stack, tokens, encoded=None):
        causal, x, places = (
            encoded is not None,
            weights["shared"][tokens].astype(float),
            len(tokens),
        )
        table = weights[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"]
        bias = table[[[_bucket(k - q, causal) for k in range(places)] for q in range(places)]]
        bias = np.where(np.tri(places, dtype=bool) | (not causal), bias.transpose(2, 0, 1), -np.inf)
        for layer in (f"{stack}.block.{n}.layer" for n in range(1 + (flan and causal))):
            normed = norm(f"{layer}.0.layer_norm", x)
            x = x + attend(f"{layer}.0.SelfAttention", normed, normed, bias)
            if causal:
                normed = norm(f"{layer}.1.layer_norm", x)
                x = x + attend(f"{layer}.1.EncDecAttention", normed, encoded, [0] * HEADS)
            last = f"{layer}.{1 + causal}"
            x = x + feed(f"{last}.DenseReluDense", norm(f"{last}.layer_norm", x))
        return norm(f"{stack}.final_layer_norm", x)

    final = run("decoder", [0, *target[:-1]], run("encoder", list(source)))
    logits = final @ (weights["lm_head"] if flan else weights["shared"] / math.sqrt(WIDTH)).T
    return logits[range(len(target)), list(target)] - np.logaddexp.reduce(logits, axis=1)


def _bucket(offset, causal):
    count = BUCKETS if causal else BUCKETS // 2
    exact, bucket = count // 2, abs(offset)
    if bucket >= exact:
        far = math.log(bucket / exact) / math.log(REACH / exact) * (count - exact)
        bucket = min(exact + int(far), count - 1)
    return bucket + (count if offset > 0 and not causal else 0)
