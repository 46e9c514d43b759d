"""transformers' side of fine_tuning.py. It runs in the peers' interpreter, with JSON in and out."""

import json
import random
import sys
import time

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence
from transformers.trainer_pt_utils import get_length_grouped_indices

IGNORED = -100
OPTIMIZERS = {
    "Adafactor": lambda weights: transformers.Adafactor(weights, lr=2e-3, relative_step=False),
    "AdamW": lambda weights: torch.optim.AdamW(weights, lr=1e-4, fused=True),
}


def collated(pairs: list, has_encoder: bool) -> dict:
    if not has_encoder:
        pairs = [(source + target, [IGNORED] * len(source) + target) for source, target in pairs]
    inputs, labels = (
        pad_sequence(list(map(torch.tensor, side)), batch_first=True, padding_value=IGNORED)
        for side in zip(*pairs, strict=True)
    )
    return {"input_ids": inputs.clamp(min=0), "attention_mask": inputs >= 0, "labels": labels}


def tokens_a_second(model: str, pairs: list, batch_size: int, steps: int, dropout: float) -> dict:
    has_encoder = transformers.AutoConfig.from_pretrained(model).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    network = kind.from_pretrained(model, dtype=torch.float32).train(dropout > 0)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = dropout
    torch.manual_seed(0)
    lengths = [len(source) + (0 if has_encoder else len(target)) for source, target in pairs]
    order = get_length_grouped_indices(lengths, batch_size)
    starts = random.Random(0).sample(range(0, len(order), batch_size), steps)
    batches = [[pairs[index] for index in order[start : start + batch_size]] for start in starts]

    def seconds(optimizer: torch.optim.Optimizer, chosen: list) -> float:
        start = time.perf_counter()
        for batch in chosen:
            network(**collated(batch, has_encoder), use_cache=False).loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        return time.perf_counter() - start

    tokens = sum(len(source) + len(target) for batch in batches for source, target in batch)
    rates = {}
    for name, make in OPTIMIZERS.items():
        seconds(optimizer := make(network.parameters()), batches[:1])
        rates[name] = tokens / seconds(optimizer, batches)
    return rates


if __name__ == "__main__":
    print(json.dumps(tokens_a_second(**json.load(sys.stdin))))
