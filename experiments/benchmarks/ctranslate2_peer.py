"""Times CTranslate2 on a Transformer of our size. The peers' interpreter runs this.

CTranslate2 has no LSTM. The weights are random, so every output is held to one length. Standard
input is a JSON object with the arguments of `main`, and standard output is its result.
"""

import itertools
import json
import os
import sys
import tempfile
import time

import ctranslate2
import numpy as np

WIDTH, INNER, LAYERS, HEADS = 128, 512, 2, 4


def save_transformer(folder: str, source_size: int, target_size: int) -> int:
    """Gives the number of parameters."""
    random, sizes = np.random.default_rng(0), []

    def draw(*shape: int) -> np.ndarray:
        sizes.append(int(np.prod(shape)))
        return random.standard_normal(shape, np.float32) * shape[-1] ** -0.5

    def fill(part: object, *layers: tuple[object, int, int]) -> None:
        part.layer_norm.gamma, part.layer_norm.beta = 1 + draw(WIDTH), draw(WIDTH)
        for linear, outputs, inputs in layers:
            linear.weight, linear.bias = draw(outputs, inputs), draw(outputs)

    def fill_attention(part: object, *fused: int) -> None:
        pairs = zip(part.linear, fused, strict=True)
        fill(part, *((linear, count * WIDTH, WIDTH) for linear, count in pairs))

    spec = ctranslate2.specs.TransformerSpec.from_config(LAYERS, HEADS)
    spec.encoder.embeddings[0].weight = draw(source_size, WIDTH)
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = draw(target_size, WIDTH)
    for stack in spec.encoder, spec.decoder:
        fill(stack)
        for layer in stack.layer:
            fill_attention(layer.self_attention, 3, 1)
            fill(layer.ffn, (layer.ffn.linear_0, INNER, WIDTH), (layer.ffn.linear_1, WIDTH, INNER))
    for layer in spec.decoder.layer:
        fill_attention(layer.attention, 1, 2, 1)
    special = ["<unk>", "<s>", "</s>"]
    spec.register_source_vocabulary([*special, *map(str, range(3, source_size))])
    spec.register_target_vocabulary([*special, *map(str, range(3, target_size))])
    spec.validate()
    spec.optimize()
    spec.save(folder)
    return sum(sizes)


def main(sources: list[list[int]], sizes: list[int], length: int) -> dict:
    """The best speed at each precision, over ways to batch and to share the cores."""
    lines, cores = [list(map(str, ids)) for ids in sources], os.cpu_count()
    search = {"beam_size": 5, "min_decoding_length": length, "max_decoding_length": length}

    def rate(precision: str, batches_at_once: int, batch_size: int) -> float:
        threads = {"inter_threads": batches_at_once, "intra_threads": cores // batches_at_once}
        translator = ctranslate2.Translator(folder, compute_type=precision, **threads)
        translator.translate_batch(lines[:64], max_batch_size=batch_size, **search)
        start = time.perf_counter()
        translator.translate_batch(lines, max_batch_size=batch_size, **search)
        return len(lines) / (time.perf_counter() - start)

    with tempfile.TemporaryDirectory() as folder:
        parameters = save_transformer(folder, *sizes)
        rates = {
            precision: max(rate(precision, *way) for way in itertools.product((1, cores), (16, 64)))
            for precision in ("float32", "int8")
        }
    return {"parameters": parameters, "rates": rates}


if __name__ == "__main__":
    json.dump(main(**json.load(sys.stdin)), sys.stdout)
