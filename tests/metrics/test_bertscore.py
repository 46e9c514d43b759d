"""BERTScore on a tiny random RoBERTa against plain numpy, and on real models against bert-score."""

import json
import math
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from jaxgen import metrics
from jaxgen.errors import InputError
from jaxgen.generation.mbr_utilities import TextUtility
from jaxgen.metrics import bertscore
from jaxgen.metrics.bertscore_models import LAYERS as LAYER_BY_MODEL
from jaxgen.metrics.bertscore_models import known_layer
from jaxgen.metrics.files import read_references
from jaxgen.runs.digest import digest
from tests.metrics.outputs import read_outputs

VOCABULARY = ["<s>", "<pad>", "</s>", "<unk>", *"abcdefgh"]
WIDTH, HEADS, LAYERS, MAX_LENGTH = 8, 2, 2, 140
REFERENCES = [["a b c d"], ["a e", "a f g f"], ["h " * 130 + "a"], ["b"]]
OUTPUTS = ["a b d", "g f a", "h a b", "c " * 200]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setitem(LAYER_BY_MODEL, tmp_path.name.lower(), LAYERS)
    shapes = {
        "embeddings.word_embeddings": (len(VOCABULARY), WIDTH),
        "embeddings.position_embeddings": (MAX_LENGTH + 2, WIDTH),
        "embeddings.token_type_embeddings": (1, WIDTH),
        "embeddings.LayerNorm": (WIDTH,),
    }
    for layer in (f"encoder.layer.{i}" for i in range(LAYERS)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            shapes[f"{layer}.attention.{part}"] = (WIDTH, WIDTH)
        shapes[f"{layer}.attention.output.LayerNorm"] = (WIDTH,)
        shapes[f"{layer}.intermediate.dense"] = (2 * WIDTH, WIDTH)
        shapes[f"{layer}.output.dense"] = (WIDTH, 2 * WIDTH)
        shapes[f"{layer}.output.LayerNorm"] = (WIDTH,)
    random = np.random.default_rng(0)
    weights = {}
    for name, shape in shapes.items():
        weights[f"roberta.{name}.weight"] = random.normal(len(shape) == 1, 0.3, shape)
        weights[f"roberta.{name}.bias"] = random.normal(0, 0.1, shape[:1])
    save_file(weights, tmp_path / "model.safetensors")

    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(VOCABULARY)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        [{"ids": [0]}, {"seq": "A"}, {"ids": [2]}]
    )
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {
        "model_type": "roberta",
        "hidden_act": "gelu",
        "vocab_size": len(VOCABULARY),
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "max_position_embeddings": MAX_LENGTH + 2,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "layer_norm_eps": 1e-5,
        "pad_token_id": 1,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    return tmp_path


def token_ids(text):
    return [0, *map(VOCABULARY.index, text.split()[: MAX_LENGTH - 2]), 2]


def plain_vectors(weights, ids, layers):
    def get(name, kind="weight"):
        return weights[f"roberta.{name}.{kind}"]

    def dense(name, x):
        return x @ get(name).T + get(name, "bias")

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * get(f"{name}.LayerNorm") + get(f"{name}.LayerNorm", "bias")

    x = get("embeddings.word_embeddings")[ids] + get("embeddings.token_type_embeddings")
    x = norm("embeddings", x + get("embeddings.position_embeddings")[2 : 2 + len(ids)])
    for layer in (f"encoder.layer.{i}" for i in range(layers)):
        parts = [dense(f"{layer}.attention.self.{part}", x) for part in ("query", "key", "value")]
        heads = []
        for query, key, value in zip(*(np.hsplit(part, HEADS) for part in parts), strict=True):
            attention = np.exp(query @ key.T / math.sqrt(WIDTH / HEADS))
            heads.append(attention / attention.sum(1, keepdims=True) @ value)
        x = x + dense(f"{layer}.attention.output.dense", np.hstack(heads))
        x = norm(f"{layer}.attention.output", x)
        up = dense(f"{layer}.intermediate.dense", x)
        up *= (1 + np.vectorize(math.erf)(up / math.sqrt(2))) / 2
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", up))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def plain_f1(weights, output, reference, layers, idf):
    documents = [token_ids(text) for texts in REFERENCES for text in texts]

    def weight(token):
        holding = sum(token in document for document in documents)
        return math.log((len(documents) + 1) / (holding + 1)) if idf else token not in (0, 2)

    a, b = token_ids(output), token_ids(reference)
    similarity = plain_vectors(weights, a, layers) @ plain_vectors(weights, b, layers).T
    precision = np.average(similarity.max(1), weights=list(map(weight, a)))
    recall = np.average(similarity.max(0), weights=list(map(weight, b)))
    return 2 * precision * recall / (precision + recall)


@pytest.mark.parametrize(("layer", "idf"), [(None, False), (1, True)])
def test_packed_batches_equal_one_text_at_a_time(folder, layer, idf, caplog):
    metric = metrics.get(
        "bertscore", bertscore_model=folder, bertscore_layer=layer, bertscore_idf=idf
    )
    scorer = metric.against(REFERENCES)
    weights, layers = load_file(folder / "model.safetensors"), layer or LAYERS
    expected = [
        max(plain_f1(weights, output, reference, layers, idf) for reference in references)
        for output, references in zip(OUTPUTS, REFERENCES, strict=True)
    ]
    assert metric.segment_scores(scorer.statistics(OUTPUTS)) == pytest.approx(expected, abs=1e-5)
    assert f"model:{folder}|layer:{layers}|idf:{'yes' if idf else 'no'}" in scorer.signature
    assert "first 140 tokens" in caplog.text


@pytest.mark.parametrize("kept_bytes", [0, 2**20])
def test_a_second_system_with_or_without_kept_references(folder, monkeypatch, kept_bytes):
    monkeypatch.setattr(bertscore, "_KEPT_BYTES", kept_bytes)
    monkeypatch.setattr(bertscore, "_TEXTS_AT_ONCE", 3)
    metric = metrics.get("bertscore", bertscore_model=folder)
    scorer = metric.against(REFERENCES)
    scorer.statistics(OUTPUTS)
    outputs = ["a b c d", "a f g f", REFERENCES[2][0], " "]
    assert metric.segment_scores(scorer.statistics(outputs)) == pytest.approx([1, 1, 1, 0])


@pytest.mark.parametrize(
    ("filename", "content", "message"),
    [
        ("config.json", '{"model_type": "t5"}', "is a 't5' model"),
        ("config.json", "{", "config.json is not valid JSON"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", "{}", "is not a tokenizer"),
        ("model.safetensors", "cut short", "model.safetensors is damaged"),
    ],
)
def test_a_broken_folder_is_named(folder, filename, content, message):
    (folder / filename).unlink()
    if content:
        (folder / filename).write_text(content)
    with pytest.raises(InputError, match=message):
        metrics.corpus_score("bertscore", ["a"], [["a"]], bertscore_model=folder)


def test_a_missing_layer_or_folder_is_named(folder):
    with pytest.raises(InputError, match=r"no layer 3\. Choose from 0 to 2"):
        metrics.corpus_score("bertscore", ["a"], [["a"]], bertscore_model=folder, bertscore_layer=3)
    with pytest.raises(InputError, match="is not a folder"):
        metrics.corpus_score("bertscore", ["a"], [["a"]], bertscore_model=folder / "absent")


def test_weights_in_shards(folder):
    pair = ["a b d"], [["a b c"]]
    expected = metrics.corpus_score("bertscore", *pair, bertscore_model=folder)
    weights = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    shard_of = {name: f"{i % 2}.safetensors" for i, name in enumerate(weights)}
    for shard in set(shard_of.values()):
        save_file(
            {name: weights[name] for name in weights if shard_of[name] == shard}, folder / shard
        )
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    assert metrics.corpus_score("bertscore", *pair, bertscore_model=folder) == expected


PEER = """
import json, sys
import transformers
from bert_score import BERTScorer
model, layer, outputs, references = json.load(sys.stdin)
scores = []
for idf in (False, True):
    scorer = BERTScorer(model, layer, idf=idf, idf_sents=sum(references, []), nthreads=0)
    precision, recall, f1 = scorer.score(outputs, references, batch_size=1)
    scores.append(list(zip(f1.tolist(), precision.tolist(), recall.tolist())))
json.dump([scores, int(transformers.__version__.split(".")[0]) < 5], sys.stdout)
"""


@pytest.mark.peer
@pytest.mark.parametrize(
    ("model", "layer"),
    [
        ("distilbert/distilbert-base-uncased", 5),
        ("google-bert/bert-base-multilingual-cased", 9),
        ("FacebookAI/roberta-base", 10),
        ("FacebookAI/roberta-large", 17),
        ("FacebookAI/xlm-roberta-base", 9),
    ],
)
def test_equals_bert_score(peer_python, public_data, model, layer):
    wmt = public_data / "wmt22" / "generaltest2022.de-en"
    outputs = read_outputs(f"{wmt}.hyp.LT22.en")[:4]
    references = read_references([f"{wmt}.ref.A.en", f"{wmt}.ref.B.en"])[:4]
    outputs += [" Ein Café in 北京,  für Кошка! ", "A dog runs across the grass. " * 90]
    references += [["Ein Cafe in Peking 😀"], ["A dog is running."]]
    request = json.dumps([model, layer, outputs, references]).encode()
    answer = subprocess.check_output([peer_python, "-c", PEER], input=request)
    expected, prefix_space = json.loads(answer)
    for idf in (False, True):
        metric = metrics.get(
            "bertscore",
            bertscore_model=model,
            bertscore_idf=idf,
            bertscore_prefix_space=prefix_space,
        )
        statistics = metric.against(references).statistics(outputs)
        np.testing.assert_allclose(statistics[:, :3], expected[idf], atol=1e-4)


def test_a_model_with_no_known_layer_is_asked_about(folder):
    with pytest.raises(InputError, match=r"name no layer .* bertscore_layer"):
        metrics.get("bertscore", bertscore_model=folder.rename(folder.with_name("unheard-of")))


@pytest.mark.peer
def test_layers_are_those_that_bert_score_names(peer_python):
    script = "import json, bert_score.utils as u; print(json.dumps(u.model2layers))"
    named = json.loads(subprocess.check_output([peer_python, "-c", script]))
    found = {name: layer for name in named if (layer := known_layer(name)) is not None}
    assert found.items() <= named.items() and len(found) == len(LAYER_BY_MODEL)


def test_as_a_utility_it_embeds_each_text_once(folder, monkeypatch):
    embedded, embed = [], bertscore.embed
    monkeypatch.setattr(
        bertscore, "embed", lambda e, texts: embedded.extend(texts) or embed(e, texts)
    )
    samples, weights = (
        ["a b d", "g f a", "a b d", "h a b b"],
        load_file(folder / "model.safetensors"),
    )
    expected = [np.mean([plain_f1(weights, a, b, LAYERS, False) for b in samples]) for a in samples]
    utility = TextUtility("bertscore", bertscore_model=folder)
    embedded.clear()
    before = digest(utility)
    assert utility.expected(samples, "") == pytest.approx(expected, abs=1e-5)
    assert len(embedded) == 3
    assert digest(utility) == before


def test_aggregation_loses_nothing_where_the_references_agree(folder):
    metric, candidates = metrics.get("bertscore", bertscore_model=folder), ["a b d", "g a", ""]
    expected = metric.pairwise(candidates, ["a b a c"], "")[:, 0]
    assert metric.aggregated(candidates, ["a b a c"] * 3, "") == pytest.approx(expected, abs=1e-5)
