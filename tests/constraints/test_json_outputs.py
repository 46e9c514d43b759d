"""The decoders' contract under JSON Schemas. A random model gives a schema no help at all."""

import dataclasses
import functools
import io
import itertools
import json
import re
from collections import Counter

import jax
import numpy as np
import pytest
import sentencepiece
import tokenizers

import jaxgen
from jaxgen import decoding
from jaxgen.constraints import JsonSchema, stack
from jaxgen.constraints.compiler import _automaton
from jaxgen.data.pretrained_vocabulary import _BYTES
from jaxgen.data.published_vocabularies import TextFormat, read_vocabularies
from jaxgen.generation.constraining import _speller
from jaxgen.generation.decoders import make_decoder
from jaxgen.models.pretrained.files import Pretrained
from tests.constraints.schemas import EXAMPLES, SCHEMAS, TEXT, check, record
from tests.decoding import toys

DECODERS = {
    "greedy": decoding.Greedy(),
    "beam": decoding.Beam(width=3, n_best=3),
    "sample": decoding.Sample(samples=3, top_p=0.9),
    "mbr": decoding.MBR(sampler=decoding.Sample(samples=3), n_best=2),
    "smc": decoding.SMC(particles=3, weighted=True),
    "stochastic-beam": decoding.StochasticBeam(width=3),
    "diverse-beam": decoding.DiverseBeam(width=4, groups=2, n_best=4),
    "astar": decoding.AStar(width=2, frontier=32, budget=50, seed_width=2),
    "hill-climb": decoding.HillClimb(candidates=2, seed_width=2),
}
USUAL = "beam", "sample", "mbr", "smc"
MADE_UP = "byte-level", "byte-fallback", "sentencepiece"
PUBLISHED = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "facebook/bart-base"
SIZE = 420
CORPUS = [json.dumps(each, ensure_ascii=False) for each in EXAMPLES.values()] * 2
SPARE = 24  # tokens beyond the shortest output, so that most outputs meet their limit


def random_model(size, eos_id):
    logits = np.random.default_rng(0).standard_normal((61, size), np.float32)
    ids = {"bos_id": toys.BOS, "eos_id": eos_id}
    return decoding.FunctionModel(logits, init=_init, step=_step, **ids)


def _init(logits, source):
    return None, source.sum()


def _step(logits, memory, total, token, position):
    return logits[(total + token) % len(logits)], total + token


def byte_level_tokenizer():
    """Learnt here, since the library has no trainer."""
    spelling = {byte: letter for letter, byte in _BYTES.items()}
    text = " ".join(spelling[byte] for byte in "".join(CORPUS).encode())
    specials, merges = ["<pad>", "<s>", "</s>"], []
    ids = {piece: n for n, piece in enumerate([*specials, *_BYTES])}
    while len(ids) < SIZE:
        ((pair, _),) = Counter(itertools.pairwise(text.split())).most_common(1)
        merges.append(pair)
        ids.setdefault("".join(pair), len(ids))
        text = re.sub(
            rf"(?<!\S){re.escape(' '.join(pair))}(?!\S)", lambda m: m[0].replace(" ", ""), text
        )
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, byte_level=True))
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(specials)
    return tokenizer


@pytest.fixture(scope="module")
def generator_of(tmp_path_factory):
    @functools.cache
    def generator_of(kind):
        if kind == "byte-level":
            tokenizer = byte_level_tokenizer()
        else:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(CORPUS),
                model_writer=(model := io.BytesIO()),
                **{"model_type": "bpe", "vocab_size": SIZE, "character_coverage": 1.0},
                **{"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "minloglevel": 2},
                byte_fallback=kind == "byte-fallback",
                split_by_unicode_script=False,
            )
            tokenizer = tmp_path_factory.mktemp(kind) / "pieces.model"
            tokenizer.write_bytes(model.getvalue())
        return jaxgen.make_generator(
            random_model(SIZE, toys.EOS), tokenizer, pad_id=toys.PAD, max_length=4
        )

    return generator_of


@functools.cache
def tables_for(vocabulary):
    """One batch holds all the schemas."""
    speller = _speller(vocabulary)
    return stack([_automaton((JsonSchema(each),), speller, "") for each in SCHEMAS.values()])


def check_every_output(model, vocabulary, decoder, spare):
    tables = tables_for(vocabulary)
    limits = tables.distances[tables.starts] + spare
    processors = (decoding.Automaton(tables=tables),)
    decoder = dataclasses.replace(decoder, max_length=128, processors=processors)
    sources = toys.make_sources(len(SCHEMAS))
    found = decoding.decode(decoder, model, sources, key=jax.random.key(0), limits=limits)
    for schema, tokens, lengths, limit in zip(
        SCHEMAS.values(), np.array(found.tokens), np.array(found.lengths), limits, strict=True
    ):
        assert 0 < lengths[0] <= limit
        for row, length in zip(tokens[lengths > 0], lengths[lengths > 0], strict=True):
            assert row[length - 1] == vocabulary.eos_id
            b"".join(vocabulary.piece_bytes[token] for token in row[:length]).decode()
            check(vocabulary.decode([row[:length]])[0], schema)


@pytest.mark.parametrize("kind", MADE_UP)
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=pytest.mark.contract if n in USUAL else pytest.mark.slow)
        for n in DECODERS
    ],
)
def test_every_output_of_every_decoder_is_valid(generator_of, name, kind):
    generator = generator_of(kind)
    for spare in 0, SPARE:
        check_every_output(generator.model, generator.target, DECODERS[name], spare)


@pytest.mark.slow
@pytest.mark.parametrize("published", PUBLISHED)
@pytest.mark.parametrize("name", USUAL)
def test_every_output_is_valid_with_a_published_vocabulary(name, published):
    vocabulary = published_vocabulary(published)
    model = random_model(len(vocabulary), vocabulary.eos_id)
    check_every_output(model, vocabulary, DECODERS[name], SPARE)


@functools.cache
def published_vocabulary(name):
    return read_vocabularies(Pretrained(name), TextFormat())[1]


@pytest.mark.contract
@pytest.mark.parametrize("name", USUAL)
def test_the_default_length_limit_leaves_room_for_a_schema(generator_of, name):
    generator = generator_of("byte-level")
    schema = record(title=TEXT | {"minLength": 60}, body=TEXT)
    decoder = make_decoder(name, {"json_schema": schema}, generator)
    for text in generator.generate(["one two three", "größer als"], decoder):
        check(text, schema)


@pytest.mark.contract
def test_an_ablation_sweeps_schemas_and_decodes_an_edited_one_again(generator_of, tmp_path):
    paths = {name: tmp_path / f"{name}.json" for name in ("first", "second")}
    (lines := tmp_path / "lines.txt").write_text("one two three\n")

    def outputs(*constants):
        for path, constant in zip(paths.values(), constants, strict=True):
            path.write_text(json.dumps({"const": constant}))
        grid = {"json_schema": list(map(str, paths.values()))}
        jaxgen.ablate(generator_of("byte-level"), lines, lines, out=tmp_path / "out", grid=grid)
        return sorted(json.loads(path.read_text()) for path in tmp_path.glob("out/outputs/*.txt"))

    assert outputs(1, 2) == [1, 2]
    assert outputs(1, 3) == [1, 3]
