"""Only a download that was asked for uses the network. In this folder, no test has one."""

import shutil
from pathlib import Path

import huggingface_hub.constants
import huggingface_hub.errors
import pytest
from sacrebleu.tokenizers import tokenizer_spm

import jaxgen
from jaxgen import InputError, metrics
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.models.pretrained.files import Pretrained


@pytest.fixture
def hub(monkeypatch):
    """A cache that holds `owner/model`, and a list of the files that were asked of the hub."""
    repository, commit, asked = Path("cache/models--owner--model"), "c" * 40, []
    for name, text in {
        "refs/main": commit,
        f"snapshots/{commit}/config.json": '{"layers": 2}',
        f".no_exist/{commit}/model.safetensors": "",
    }.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(text)

    def download(name, allow_patterns, **_):
        asked.append((name, allow_patterns[0]))
        raise huggingface_hub.errors.LocalEntryNotFoundError("No connection.")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(Path("cache").absolute()))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return asked


def test_a_cached_model_is_not_checked_against_the_hub(hub):
    assert Pretrained("owner/model").config() == {"layers": 2}
    assert Pretrained("owner/model").find("model.safetensors", fetch=True) is None
    assert Pretrained("owner/model").tokenizer_config() == {}
    assert not hub


@pytest.mark.parametrize(
    "name", ["runs/de-em", "de-em", "hf:runs/t6", "hf:./t6", "hf:~/no/t6", "hf:a/b/c", "hf:my t6"]
)
def test_a_mistyped_path_is_not_taken_for_a_hub_name(hub, name):
    Path("runs").mkdir()
    with pytest.raises(InputError, match=r"is not a (run|folder)"):
        jaxgen.load(name)
    assert not hub


def test_a_hub_name_is_asked_for_with_a_note(hub, caplog):
    caplog.set_level("INFO", "jaxgen")
    with pytest.raises(InputError, match="Check the name and the connection"):
        jaxgen.load("hf:owner/other")
    assert hub == [("owner/other", "config.json")]
    assert "Asking the Hugging Face hub" in caplog.text


def test_a_flores_tokenizer_is_fetched_once_with_a_note(tiny_run, folder, monkeypatch, caplog):
    caplog.set_level("INFO", "jaxgen")
    published = folder / "published.model"
    monkeypatch.setattr(tokenizer_spm, "SACREBLEU_DIR", str(folder / "sacrebleu"))
    monkeypatch.setitem(tokenizer_spm.SPM_MODELS["flores200"], "url", published.as_uri())

    def signature():
        return metrics.get("bleu", tokenizer="flores200").against(["the dog"]).signature

    with pytest.raises(InputError, match=r"(?s)Could not download.*put a copy at"):
        signature()
    assert not list(folder.glob("sacrebleu/models/*"))
    shutil.copy(tiny_run / "target.model", published)
    assert "tok:flores200" in signature()
    assert "Downloading the flores200 tokenizer" in caplog.text
    published.unlink()
    assert "tok:flores200" in signature()


@pytest.mark.parametrize(
    ("name", "field", "message"),
    [
        ("multi30", None, "Did you mean 'multi30k'"),
        ("data/pairs.tsv", None, "[Dd]ata set"),
        ("huggingface:wmt16", None, "not in TFDS's own catalog"),
        ("e2e", "text", "Choose from: mr, ref"),
        ("para_crawl/ende", "fr", "text field 'fr'"),
    ],
)
def test_a_mistake_in_a_data_set_is_found_without_the_network(name, field, message):
    with pytest.raises(InputError, match=message):
        read_pairs(CorpusSettings(dataset=name, source_field=field), "train")
