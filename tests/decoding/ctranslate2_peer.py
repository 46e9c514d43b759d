"""Runs CTranslate2's search on table models. JSON in, JSON out; needs no jaxgen.

Each is a Transformer whose layers add nothing, so its logits are the sum of two embeddings: the
last token's and the position's.
"""

import json
import sys
import tempfile

import ctranslate2
import numpy as np

job = json.load(sys.stdin)
size = len(job["examples"][0][0])
words = ["<unk>", "<s>", "</s>", *map(str, range(3, size))]


def silence(part, linears, counts):
    part.layer_norm.gamma = part.layer_norm.beta = np.zeros(size, np.float32)
    for linear, count in zip(linears, counts, strict=True):
        linear.weight = np.zeros((count * size, size), np.float32)


def translator(by_token, by_position):
    spec = ctranslate2.specs.TransformerSpec.from_config(1, 1, no_final_norm=True)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = np.float32(by_token)
    spec.decoder.position_encodings.encodings = np.float32(by_position)
    spec.decoder.projection.weight = np.eye(size, dtype=np.float32)
    spec.decoder.scale_embeddings = False
    for layer in *spec.encoder.layer, *spec.decoder.layer:
        silence(layer.self_attention, layer.self_attention.linear, (3, 1))
        silence(layer.ffn, (layer.ffn.linear_0, layer.ffn.linear_1), (1, 1))
    silence(layer.attention, layer.attention.linear, (1, 2, 1))
    spec.register_source_vocabulary(words)
    spec.register_target_vocabulary(words)
    spec.validate()
    spec.optimize()
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        return ctranslate2.Translator(folder, intra_threads=1)


def translate(model, limit, settings):
    options = {"max_decoding_length": limit, "return_scores": True, "return_end_token": True}
    (found,) = model.translate_batch([["3"]], **options, **settings)
    return {"tokens": [list(map(words.index, y)) for y in found.hypotheses], "scores": found.scores}


models = [(translator(*tables), limit) for *tables, limit in job["examples"]]
json.dump([[translate(*model, each) for model in models] for each in job["settings"]], sys.stdout)
