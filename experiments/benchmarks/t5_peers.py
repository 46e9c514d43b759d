"""Decodes with transformers or CTranslate2. The peers' interpreter runs this, without jaxgen.

Standard input is a JSON object with the arguments of `main`. Standard output is one with `texts`,
and the `seconds` that they took after loading and one warm-up call.
"""

import json
import sys
import time
from collections.abc import Callable

Translate = Callable[[list[str]], list[str]]


def with_transformers(model: str, width: int, max_length: int) -> Translate:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForSeq2SeqLM.from_pretrained(model).eval()

    def translate(lines: list[str]) -> list[str]:
        batch = tokenizer(lines, padding=True, return_tensors="pt")
        found = network.generate(**batch, num_beams=width, max_new_tokens=max_length)
        return tokenizer.batch_decode(found, skip_special_tokens=True)

    return translate


def with_ctranslate2(model: str, width: int, max_length: int) -> Translate:
    """`model` is a folder that holds the converted weights and tokenizer.json."""
    from ctranslate2 import Translator
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    translator = Translator(model, compute_type="float32")

    def translate(lines: list[str]) -> list[str]:
        pieces = [one.tokens for one in tokenizer.encode_batch(lines)]
        found = translator.translate_batch(pieces, beam_size=width, max_decoding_length=max_length)
        ids = [list(map(tokenizer.token_to_id, one.hypotheses[0])) for one in found]
        return tokenizer.decode_batch(ids)

    return translate


def main(peer: str, lines: list[str], batch_size: int = 32, **settings: object) -> dict:
    """Lines of like length share a batch, which is each peer's fastest way."""
    translate = globals()[f"with_{peer}"](**settings)
    translate(lines[:1])
    start = time.perf_counter()
    order = sorted(range(len(lines)), key=lambda place: len(lines[place]))
    texts = {}
    for first in range(0, len(order), batch_size):
        places = order[first : first + batch_size]
        texts.update(zip(places, translate([lines[place] for place in places]), strict=True))
    seconds = time.perf_counter() - start
    return {"texts": [texts[place] for place in range(len(lines))], "seconds": seconds}


if __name__ == "__main__":
    json.dump(main(**json.load(sys.stdin)), sys.stdout)
