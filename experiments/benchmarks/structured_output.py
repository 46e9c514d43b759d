"""What a JSON Schema costs: to compile, at each step, and against outlines on transformers.

python -m experiments.benchmarks.structured_output [--part compile|step|outlines]...

JAXGEN_PEER_PYTHON is an interpreter with outlines, transformers and torch.
"""

import argparse
import json
import os
import resource
import statistics
import time
from collections.abc import Callable

import jsonschema

import jaxgen
from experiments.benchmarks.pretrained import dialogues
from experiments.benchmarks.process import ask
from jaxgen import decoding
from jaxgen.constraints import JsonSchema, Speller, compile_constraints
from jaxgen.data.published_vocabularies import TextFormat, read_vocabularies
from jaxgen.models.pretrained.files import Pretrained

GPT2, SMOLLM2 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
_TEXT = {"type": "string"}
_FIELDS = {
    "name": _TEXT,
    "age": {"type": "integer", "minimum": 0, "maximum": 120},
    "city": _TEXT,
    "height": {"type": "number"},
    "employed": {"type": "boolean"},
    "role": {"enum": ["engineer", "teacher", "médecin", "other"]},
    "born": {"type": "string", "format": "date"},
    "hobbies": {"type": "array", "items": _TEXT, "maxItems": 3},
    "address": {"type": "object", "properties": {"street": _TEXT}, "required": ["street"]},
    "motto": _TEXT,
}
SCHEMA = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS)}
PROMPTS = [
    f"{person}. Write this person's profile as JSON."
    for person in (
        "Anna Müller, 34, is a doctor in Zürich who likes skiing",
        "Tom Reed teaches history in Leeds and plays chess",
        "Mei Tanaka, born in 1990, builds bridges in Osaka",
        "Luis Ortega is 71, retired, and keeps bees near Seville",
    )
]


def compiling(options: argparse.Namespace) -> None:
    """Run first, so that it pays for its imports and nothing else has raised the peak."""
    _, vocabulary = read_vocabularies(Pretrained(GPT2), TextFormat())
    start, start_cpu = time.perf_counter(), time.process_time()
    speller = Speller(vocabulary.piece_bytes, vocabulary.eos_id, drops_opening_space=False)
    compile_constraints([JsonSchema(SCHEMA)], speller)
    print(
        f"Ten fields on {speller.size:,} pieces: {time.perf_counter() - start:.2f} s "
        f"({time.process_time() - start_cpu:.2f} s of CPU), and the whole process peaks at "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"
    )


def step(options: argparse.Namespace) -> None:
    """A beam takes every step up to the limit, and greedy search one for each of its tokens."""
    generator = jaxgen.load(f"hf:{GPT2}")
    sources = generator.source.encode(PROMPTS[:1])
    for kind, fields in (decoding.Greedy, {}), (decoding.Beam, {"width": 4, "stop": "limit"}):
        times: dict[bool, list[float]] = {False: [], True: []}
        for _ in range(1 + options.repeats):
            for is_constrained, seconds in times.items():
                processors = (JsonSchema(SCHEMA),) if is_constrained else ()
                decoder = kind(max_length=options.steps, processors=processors, **fields)
                start = time.perf_counter()
                (outputs,) = generator.search(sources, decoder)
                steps = len(outputs[0].tokens) if kind is decoding.Greedy else options.steps
                seconds.append((time.perf_counter() - start) / steps)
        plain, constrained = (statistics.median(each[1:]) for each in times.values())
        print(
            f"A step of {kind.__name__} on gpt2: {plain * 1e3:.1f} ms, and "
            f"{constrained * 1e3:.1f} ms with the schema: {constrained / plain:.2f}x"
        )


def outlines(options: argparse.Namespace) -> None:
    """Every clock starts once the model is loaded. Ours compiles the schema only the first time."""
    request = {"samples": options.samples, "max_length": options.max_length}
    generator = jaxgen.load(f"hf:{SMOLLM2}", chat=True, precision=options.precision)
    about_speakers = [f"{text}\nWrite the first speaker's profile as JSON." for text in dialogues()]

    def ours(prompts: list[str]) -> dict:
        start = time.perf_counter()
        decoder = decoding.Sample(processors=(JsonSchema(SCHEMA),), **request)
        texts = [one.text for outputs in generator.stream(prompts, decoder) for one in outputs]
        return {"seconds": time.perf_counter() - start, "texts": texts}

    for kind, prompts in ("Sentences", PROMPTS), ("Dialogues", about_speakers):
        prompts = prompts[: options.prompts]
        theirs = ask(
            os.environ["JAXGEN_PEER_PYTHON"],
            "outlines_peer.py",
            **{"model": SMOLLM2, "schema": SCHEMA, "prompts": prompts, **request},
        )
        runs = {"outlines": theirs, "jaxgen, first use": ours(prompts), "again": ours(prompts)}
        for name, found in runs.items():
            tokens = statistics.mean(map(len, generator.target.encode(found["texts"])))
            print(
                f"{kind}, {name}: {found['seconds']:.1f} s, or "
                f"{found['seconds'] / theirs['seconds']:.2f} of outlines' time, for "
                f"{len(found['texts'])} samples of {tokens:.0f} tokens, of which "
                f"{sum(map(_is_valid, found['texts']))} are valid",
                flush=True,
            )


def _is_valid(text: str) -> bool:
    try:
        jsonschema.validate(json.loads(text), SCHEMA, format_checker=jsonschema.FormatChecker())
    except (ValueError, jsonschema.ValidationError):
        return False
    return True


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    "compile": compiling,
    "step": step,
    "outlines": outlines,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--steps", type=int, default=96)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--prompts", type=int, default=2)
    parser.add_argument("--samples", type=int, default=16)
    parser.add_argument("--max-length", type=int, default=160)
    parser.add_argument("--precision", default="float32")
    options = parser.parse_args()
    for part in options.part or PARTS:
        PARTS[part](options)


if __name__ == "__main__":
    main()
