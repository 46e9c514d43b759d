"""Decodes with transformers or CTranslate2. The peers' interpreter runs this, without jaxgen.

Standard input is a JSON object with the arguments of `main`. Standard output is one with the
`texts`, and the `seconds` that they took after loading and one warm-up call.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

Decode = Callable[[list[str], "Search"], list[str]]


@dataclass
class Search:
    max_length: int
    min_length: int = 0
    width: int = 1
    samples: int = 0
    alpha: float = 1.0
    no_repeated_ngrams: int = 0


def with_transformers(model: str, batch_size: int) -> Decode:
    import transformers

    has_encoder = transformers.AutoConfig.from_pretrained(model).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    network = kind.from_pretrained(model, dtype="float32").eval()
    side = "right" if has_encoder else "left"
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, padding_side=side)

    def decode_batch(lines: list[str], search: Search) -> list[str]:
        batch = tokenizer(lines, padding=True, truncation=True, return_tensors="pt")
        copies = search.samples or 1
        found = network.generate(
            **batch,
            **({"do_sample": True, "top_k": 0} if search.samples else {"do_sample": False}),
            num_beams=search.width,
            num_return_sequences=copies,
            min_new_tokens=search.min_length or None,
            max_new_tokens=search.max_length,
        )
        new = found[::copies, 0 if has_encoder else batch.input_ids.shape[1] :]
        return tokenizer.batch_decode(new, skip_special_tokens=True)

    def decode(lines: list[str], search: Search) -> list[str]:
        texts, by_length = {}, sorted(lines, key=len)
        for first in range(0, len(lines), batch_size):
            batch = by_length[first : first + batch_size]
            texts.update(zip(batch, decode_batch(batch, search), strict=True))
        return [texts[line] for line in lines]

    return decode


def with_ctranslate2(
    model: str, batch_size: int, has_encoder: bool, precision: str, workers: int
) -> Decode:
    """`model` is a folder that holds the converted weights and tokenizer.json."""
    import ctranslate2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    tokenizer.enable_truncation(1024)
    threads = {"inter_threads": workers, "intra_threads": len(os.sched_getaffinity(0)) // workers}
    kind = ctranslate2.Translator if has_encoder else ctranslate2.Generator
    engine = kind(model, compute_type=precision, **threads)

    def decode(lines: list[str], search: Search) -> list[str]:
        pieces = [one.tokens for one in tokenizer.encode_batch(lines)]
        options = {
            "max_batch_size": batch_size,
            "beam_size": search.width,
            "length_penalty": search.alpha,
            "no_repeat_ngram_size": search.no_repeated_ngrams,
            **({"num_hypotheses": search.samples, "sampling_topk": 0} if search.samples else {}),
        }
        if has_encoder:
            options |= {"min_decoding_length": search.min_length}
            if tokenizer.token_to_id("<s>") is not None:  # BART's settings force it.
                options |= {"target_prefix": [["<s>"]] * len(lines)}
            found = engine.translate_batch(pieces, max_decoding_length=search.max_length, **options)
            ids = [list(map(tokenizer.token_to_id, one.hypotheses[0])) for one in found]
        else:
            options |= {"min_length": search.min_length, "include_prompt_in_result": False}
            found = engine.generate_batch(pieces, max_length=search.max_length, **options)
            ids = [one.sequences_ids[0] for one in found]
        return tokenizer.decode_batch(ids)

    return decode


def main(peer: str, lines: list[str], searches: list[dict], warm_up: bool, **setup: object) -> dict:
    decode = globals()[f"with_{peer}"](**setup)
    if warm_up:
        decode([line[:100] for line in lines[:2]], Search(max_length=2))
    start = time.perf_counter()
    texts = [decode(lines, Search(**search)) for search in searches]
    return {"texts": texts[-1], "seconds": time.perf_counter() - start}


if __name__ == "__main__":
    json.dump(main(**json.load(sys.stdin)), sys.stdout)
