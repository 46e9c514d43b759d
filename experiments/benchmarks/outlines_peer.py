"""Samples JSON with outlines on transformers. The peers' interpreter runs this, without jaxgen.

Standard input is a JSON object with the arguments of `main`. Standard output is one with `texts`,
and the `seconds` that they took after loading, with the compiling of the schema.
"""

import json
import sys
import time


def main(model: str, schema: dict, prompts: list[str], samples: int, max_length: int) -> None:
    import outlines
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    outlines.disable_cache()
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32).eval()
    wrapped = outlines.from_transformers(network, AutoTokenizer.from_pretrained(model))
    sampling = {"do_sample": True, "top_k": 0, "top_p": 1.0, "temperature": 1.0}
    start = time.perf_counter()
    generate = outlines.Generator(wrapped, outlines.types.JsonSchema(schema))
    texts = [
        text
        for prompt in prompts
        for text in generate(
            prompt, num_return_sequences=samples, max_new_tokens=max_length, **sampling
        )
    ]
    json.dump({"texts": texts, "seconds": time.perf_counter() - start}, sys.stdout)


if __name__ == "__main__":
    main(**json.load(sys.stdin))
