"""Saves a model of random weights, and times transformers on it: the other peer in `gpu`.

The peers' interpreter runs this, without jaxgen. Standard input is a JSON object with the arguments
of `main`, and standard output is its result.
"""

import contextlib
import json
import sys
import time

import torch
import transformers

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def main(
    folder: str, config: dict, sources: list, target: list, search: dict, batch_sizes: list[int]
) -> dict:
    """The best seconds in each precision, and the target's log-probabilities after a source."""
    settings = transformers.AutoConfig.for_model(**config)
    has_encoder = settings.is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    with torch.device(DEVICE):
        kind.from_config(settings).bfloat16().save_pretrained(folder)

    def seconds(model: torch.nn.Module, size: int) -> float:
        start = time.perf_counter()
        for first in range(0, len(sources), size):
            batch = torch.tensor(sources[first : first + size], device=DEVICE)
            model.generate(batch, attention_mask=torch.ones_like(batch), **search).tolist()
        return time.perf_counter() - start

    found: dict = {"version": transformers.__version__, "device": DEVICE}
    for precision in ("bfloat16", "float32"):
        model, times = kind.from_pretrained(folder, dtype=precision).to(DEVICE).eval(), []
        for size in batch_sizes * 2:  # The first pass warms up.
            with contextlib.suppress(torch.OutOfMemoryError):
                times.append(seconds(model, size))
        found[precision] = min(times)

    source, labels = (torch.tensor([ids], device=DEVICE) for ids in (sources[0], target))
    with torch.inference_mode():
        if has_encoder:
            logits = model(source, labels=labels).logits[0]
        else:
            logits = model(torch.cat([source, labels], 1)).logits[0, -len(target) - 1 : -1]
    return found | {"log_probs": logits.log_softmax(-1).gather(1, labels.T)[:, 0].tolist()}


if __name__ == "__main__":
    json.dump(main(**json.load(sys.stdin)), sys.stdout)
