"""`jaxgen evaluate` beside sacreBLEU, rouge-score and bert-score, as whole processes.

    python -m experiments.benchmarks.metrics [bootstrap] [rouge] [bertscore] [pairwise]

JAXGEN_DATA holds the corpora. JAXGEN_PEER_PYTHON is an interpreter with rouge-score and
bert-score.
"""

import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import sacrebleu

from experiments.benchmarks.process import timed
from jaxgen.data.lines import read_lines
from jaxgen.metrics.pairwise import pairwise

EVALUATE = [sys.executable, "-m", "jaxgen", "evaluate", "--json"]
SACREBLEU = [sys.executable, "-m", "sacrebleu", "--paired-bs", "--format", "text"]
ROUGES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
BERTSCORE_MODEL, BERTSCORE_LAYER, BERTSCORE_SEGMENTS = "FacebookAI/roberta-base", 10, 300

ROUGE_PEER = """
import json, statistics, sys
from rouge_score.rouge_scorer import RougeScorer
path, *names = sys.argv[1:]
scorer = RougeScorer(names, use_stemmer=True)
rows = map(json.loads, open(path, encoding="utf-8"))
scores = [scorer.score(row["reference"], row["text"]) for row in rows]
print([100 * statistics.mean(score[name].fmeasure for score in scores) for name in names])
"""
BERTSCORE_PEER = """
import json, sys
from bert_score import score
path, model, layer = sys.argv[1:]
rows = [json.loads(line) for line in open(path, encoding="utf-8")]
texts = [row["text"] for row in rows], [row["reference"] for row in rows]
print([score(*texts, model_type=model, num_layers=int(layer))[2].mean().item()])
"""


def data(name: str) -> Path:
    return Path(os.environ["JAXGEN_DATA"]) / name


def peer(*arguments: object) -> list[object]:
    return [os.environ["JAXGEN_PEER_PYTHON"], *arguments]


def race(title: str, ours: list[object], theirs: list[object], runs: int) -> list[str]:
    """Run the two commands in turn, print their median times, and return what they printed."""
    rounds = [(timed(*ours), timed(*theirs)) for _ in range(runs)]
    our_time, their_time = (
        median(run.seconds for run in side) for side in zip(*rounds, strict=True)
    )
    print(f"{title}: {our_time:.2f} s against {their_time:.2f} s, {their_time / our_time:.1f}x")
    return [run.output for run in rounds[0]]


def race_on_pairs(
    title: str, pairs: list[tuple[str, str]], options: list[str], script: str, arguments: list
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "pairs.jsonl"
        path.write_text("".join(json.dumps({"text": a, "reference": b}) + "\n" for a, b in pairs))
        command = [*EVALUATE, path, "--ref", path, "--ref-column", "reference", *options]
        ours, theirs = race(title, command, peer("-c", script, path, *arguments), runs=1)
    print("  ours:", list(map(float, re.findall(r'"score": ([\d.]+)', ours))))
    print("  peer:", theirs.splitlines()[-1])


def bootstrap() -> None:
    systems = sorted(data("wmt22").glob("*.hyp.*"))
    reference = data("wmt22/generaltest2022.de-en.ref.A.en")
    for names in (["bleu", "chrf"], ["bleu"]):
        race(
            f"{' and '.join(names)} of {len(systems)} systems, 1,000 resamples",
            [*EVALUATE, *systems, "--ref", reference, *(f"--metric={name}" for name in names)],
            [*SACREBLEU, reference, "-i", *systems, "-m", *names],
            runs=3,
        )


def rouge() -> None:
    rows = map(json.loads, read_lines(data("cnndm/test.tokenized.4490.jsonl.gz")))
    pairs = [
        ("\n".join(re.split(r"(?<= [.!?]) ", row["article"])[:3]), "\n".join(row["highlights"]))
        for row in rows
    ]
    options = [f"--metric={name}" for name in ROUGES]
    race_on_pairs(
        f"Four ROUGEs of {len(pairs):,} lead-3 summaries", pairs, options, ROUGE_PEER, ROUGES
    )


def bertscore() -> None:
    from huggingface_hub import snapshot_download

    # Both sides read one local folder, so neither waits for the network.
    model = snapshot_download(BERTSCORE_MODEL, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    stem = data("wmt22/generaltest2022.de-en")
    pairs = list(
        zip(read_lines(f"{stem}.hyp.LT22.en"), read_lines(f"{stem}.ref.A.en"), strict=True)
    )
    race_on_pairs(
        f"BERTScore of {BERTSCORE_SEGMENTS} segments with {BERTSCORE_MODEL}",
        pairs[:BERTSCORE_SEGMENTS],
        [
            "--metric=bertscore",
            f"--bertscore-model={model}",
            f"--bertscore-layer={BERTSCORE_LAYER}",
        ],
        BERTSCORE_PEER,
        [model, BERTSCORE_LAYER],
    )


def pairwise_utilities() -> None:
    """In this process. The captions all differ, which is the slowest case."""
    captions = list(read_lines(data("multi30k/val.en.gz")))
    groups = [captions[start : start + 64] for start in range(0, 960, 64)]
    for name in ("chrf", "bleu"):
        times = []
        for group in groups:
            start = time.perf_counter()
            pairwise(name, group, group)
            times.append(time.perf_counter() - start)
        metric = sacrebleu.CHRF() if name == "chrf" else sacrebleu.BLEU(effective_order=True)
        start = time.perf_counter()
        for candidate in groups[0]:
            for reference in groups[0]:
                metric.sentence_score(candidate, [reference])
        looped = time.perf_counter() - start
        print(
            f"{name}, 64 x 64 captions: {median(times) * 1e3:.1f} ms against {looped * 1e3:.0f} ms"
        )


BENCHMARKS = {
    "bootstrap": bootstrap,
    "rouge": rouge,
    "bertscore": bertscore,
    "pairwise": pairwise_utilities,
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[chosen]()
