"""Our default model in PyTorch, with cuDNN's LSTM and a batched beam search: the peer in `gpu`.

It needs only torch and numpy. It reads its job from a folder, and writes its figures there.
"""

import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

PAD, BOS, EOS, UNKNOWN = range(4)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Memory(NamedTuple):
    keys: Tensor
    values: Tensor
    padding: Tensor


class Model(nn.Module):
    """Takes jaxgen's weights, so that the two can be checked against each other."""

    def __init__(self, weights: dict[str, Tensor], dropout: float) -> None:
        super().__init__()
        hidden, embedding = weights["readout/kernel"].shape
        self.scale, self.drop = embedding**0.5, nn.Dropout(dropout)
        self.encoder = nn.LSTM(embedding, hidden // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTM(embedding, hidden, batch_first=True)
        _load(self.encoder, "", weights, "encoder/layers/0/0")
        _load(self.encoder, "_reverse", weights, "encoder/layers/0/1")
        _load(self.decoder, "", weights, "decoder/0")
        rest = {k: v for k, v in weights.items() if not k.startswith(("encoder", "decoder"))}
        self.w = nn.ParameterDict({k: nn.Parameter(v.clone()) for k, v in rest.items()})

    def embed(self, side: str, tokens: Tensor) -> Tensor:
        return self.drop(F.embedding(tokens, self.w[f"{side}_embedding/embedding"]) * self.scale)

    def norm(self, name: str, x: Tensor) -> Tensor:
        return F.rms_norm(x.float(), x.shape[-1:], self.w[f"{name}/scale"], 1e-6)

    def encode(self, source: Tensor, lengths: Tensor) -> tuple[Memory, tuple[Tensor, ...]]:
        embedded = self.embed("source", source)
        packed = nn.utils.rnn.pack_padded_sequence(embedded, lengths, batch_first=True)
        states, last = self.encoder(packed)
        states, _ = nn.utils.rnn.pad_packed_sequence(states, batch_first=True)
        joined = torch.cat([self.drop(self.norm("attend/norm", states)), embedded], -1)
        keys, values = (joined @ self.w[f"attend/{name}/kernel"] for name in ("key", "value"))
        return Memory(keys, values, source[:, None] == PAD), tuple(
            torch.cat([*x], -1) for x in last
        )

    def logits(self, memory: Memory, hidden: Tensor) -> Tensor:
        """The middle axis of `hidden` is the positions in training, and the beam in search."""
        query = self.norm("query_norm", hidden)
        energies = query @ memory.keys.mT * query.shape[-1] ** -0.5
        context = energies.masked_fill(memory.padding, -torch.inf).softmax(-1) @ memory.values
        read = F.linear(self.drop(query), self.w["readout/kernel"].T, self.w["readout/bias"])
        features = self.drop(self.norm("feature_norm", read + context))
        return F.linear(features, self.w["target_embedding/embedding"], self.w["output/bias"])

    def loss(self, source: Tensor, lengths: Tensor, target: Tensor) -> Tensor:
        memory, (h, c) = self.encode(source, lengths)
        previous = self.embed("target", F.pad(target[:, :-1], (1, 0), value=BOS))
        hidden, _ = self.decoder(previous, (h[None], c[None]))
        logits = self.logits(memory, hidden).flatten(0, 1)
        return F.cross_entropy(logits, target.flatten(), ignore_index=PAD, label_smoothing=0.1)


def _load(lstm: nn.LSTM, suffix: str, weights: dict[str, Tensor], name: str) -> None:
    def reordered(gates: Tensor, opened: float = 0) -> Tensor:
        admit, forget, emit, candidate = gates.chunk(4)
        return torch.cat([admit, forget + opened, candidate, emit])

    values = {
        "weight_ih": reordered(weights[f"{name}/project/kernel"].T),
        "weight_hh": reordered(weights[f"{name}/recur/kernel"].T),
        "bias_ih": reordered(weights[f"{name}/project/bias"], opened=1),
        "bias_hh": 0 * weights[f"{name}/project/bias"],
    }
    for key, value in values.items():
        getattr(lstm, f"{key}_l0{suffix}").data.copy_(value)


def _by_length(source: np.ndarray, *others: np.ndarray) -> tuple[np.ndarray, Tensor, list[Tensor]]:
    """The order, the lengths and the arrays: longest first, with no filler and no spare padding."""
    lengths = (source != PAD).sum(1)
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    arrays = [source[order, : lengths.max()], *(other[order] for other in others)]
    on_device = [torch.from_numpy(x).long().to(DEVICE, non_blocking=True) for x in arrays]
    return order, torch.from_numpy(lengths[order]), on_device


@torch.inference_mode()
def beam_search(model: Model, sources: np.ndarray, limits: np.ndarray, k: int) -> list[list[int]]:
    """fairseq's rule, with no loop over lines. Lines that are done leave the batch."""
    order, lengths, (source, limit) = _by_length(sources, limits)
    memory, state = model.encode(source, lengths)
    h, c = (x[:, None].repeat(1, k, 1) for x in state)
    lines, longest = torch.arange(len(order), device=DEVICE), int(limits.max())
    prefixes = source.new_zeros(len(order), k, longest)
    outputs, count = prefixes[:, 0].clone(), torch.zeros_like(lines)
    best = torch.full(lines.shape, -torch.inf, device=DEVICE)
    totals = F.pad(best.new_zeros(len(order), 1), (0, k - 1), value=-torch.inf)
    tokens = torch.full_like(prefixes[..., 0], BOS)
    for step in range(longest):
        inputs, carry = model.embed("target", tokens.flatten()), (h.flatten(0, 1), c.flatten(0, 1))
        h, c = (x.view_as(h) for x in torch.lstm_cell(inputs, carry, *model.decoder.all_weights[0]))
        log_probs = model.logits(memory, h).log_softmax(-1)
        log_probs[..., :EOS] = log_probs[..., UNKNOWN] = -torch.inf
        at_limit = limit == step + 1
        log_probs[..., UNKNOWN:].masked_fill_(at_limit[:, None, None], -torch.inf)
        top, index = log_probs.add_(totals[..., None]).flatten(1).topk(2 * k)
        parents, tokens = index // log_probs.shape[-1], index % log_probs.shape[-1]
        rows = torch.arange(len(lines), device=DEVICE)[:, None]
        prefixes = prefixes[rows, parents]
        prefixes[..., step] = tokens

        ends = (tokens[:, :k] == EOS) & (top[:, :k] > -torch.inf)
        count += ends.sum(1)
        score, which = (top[:, :k] / (step + 1)).masked_fill(~ends, -torch.inf).max(1)
        better = (score > best)[:, None]
        outputs[lines] = torch.where(better, prefixes[rows[:, 0], which], outputs[lines])
        best = torch.maximum(best, score)

        totals, live = top.masked_fill(tokens == EOS, -torch.inf).topk(k)
        parents, tokens, prefixes = (x[rows, live] for x in (parents, tokens, prefixes))
        h, c = h[rows, parents], c[rows, parents]
        left = ((count < k) & ~at_limit).nonzero()[:, 0]
        if not len(left):
            break
        if len(left) < 0.8 * len(lines):
            memory = Memory(*(x[left] for x in memory))
            kept = (x[left] for x in (lines, limit, count, best, totals, tokens, prefixes, h, c))
            lines, limit, count, best, totals, tokens, prefixes, h, c = kept
        else:
            totals.masked_fill_((count >= k)[:, None], -torch.inf)
    found = outputs.cpu().numpy()[np.argsort(order)].tolist()
    return [row[: row.index(EOS) + 1] for row in found]


def tokens_per_second(model: Model, batches: list[list[np.ndarray]], *, bfloat16: bool) -> float:
    """Over the second of two passes."""
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, fused=True)
    for _ in range(2):
        start = time.perf_counter()
        for source, target in batches:
            target = target[:, : (target != PAD).sum(1).max()]
            _, lengths, (sources, targets) = _by_length(source, target)
            with torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16):
                loss = model.loss(sources, lengths, targets)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        loss.item()
        seconds = time.perf_counter() - start
    return sum(np.count_nonzero(target) for _, target in batches) / seconds


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    weights = {k: torch.from_numpy(v) for k, v in np.load(folder / "weights.npz").items()}
    model = Model(weights, job["dropout"]).to(DEVICE).eval()
    sources, limits = np.array(job["sources"]), np.array(job["limits"])
    figures: dict = {"version": torch.__version__, "device": DEVICE, "decoding": {}}

    torch.backends.cudnn.allow_tf32 = False  # As in jaxgen, decoding is in true float32.
    for count in job["counts"]:
        times = []
        for _ in range(job["repeats"] + 1):
            start = time.perf_counter()
            figures["outputs"] = beam_search(model, sources[:count], limits[:count], job["width"])
            times.append(time.perf_counter() - start)
        figures["decoding"][count] = count / np.median(times[1:])

    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    batches = [list(map(np.array, batch)) for batch in job["batches"]]
    precisions = (False, True) if DEVICE == "cuda" else (False,)
    speeds = [tokens_per_second(model.train(), batches, bfloat16=each) for each in precisions]
    (folder / "figures.json").write_text(json.dumps(figures | {"training": max(speeds)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
