"""From a published model to a generator, with the model's own settings as its defaults."""

from collections.abc import Callable
from typing import Any

from jaxgen.console import log
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.prompts import TextFormat
from jaxgen.data.published_vocabularies import read_vocabularies
from jaxgen.errors import InputError
from jaxgen.generation.generator import Generator
from jaxgen.generation.wrapping import default_length_limit
from jaxgen.models.pretrained import published
from jaxgen.models.pretrained.files import TEXT_FORMAT, Pretrained
from jaxgen.models.pretrained.generation_config import GenerationConfig
from jaxgen.models.transformer.weights import assemble

_STOPS = {True: "finished", "never": "bound"}
_TOP_K = 50  # transformers' default, which a model that samples was tried with
_CLOSE_UP = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def load_pretrained(name: str, text: TextFormat, precision: str = "float32") -> Generator:
    """`name` is a model on the Hugging Face hub, or a folder."""
    if not name:
        raise InputError("hf: needs a name or a folder after it, as in hf:google-t5/t5-small.")
    files = Pretrained(name)
    config, own = published.read_config(files), GenerationConfig.read(files)
    source, target = read_vocabularies(files, _over_saved(files, text))
    is_language_model, unsupported = not config.encoder_layers, own.unsupported()
    if is_language_model and own.min_length:
        unsupported["min_length"] = f"{own.min_length}, which counts the prompt"
    if unsupported:
        listed = "; ".join(f"{key}={value}" for key, value in unsupported.items())
        log.warning("%s has generation settings that are not applied: %.500s.", name, listed)

    defaults = own_settings(own, is_language_model)
    limit = default_length_limit(is_language_model)
    if "max_length" in defaults:
        limit = LengthLimit(0, defaults["max_length"])
    elif own.max_length:  # It counts the prompt.
        limit = LengthLimit(-1, own.max_length + _ends_early(defaults))
    matrices = "bfloat16" if precision == "bfloat16" else "float32"  # int8 needs their scales.
    weights = published.read_weights(files, for_decoding=True, matrices=matrices)
    model = assemble(config, weights).for_decoding()
    return Generator(model, source, target, limit, defaults=defaults, clean_up=_clean_up(files))


def _over_saved(files: Pretrained, text: TextFormat) -> TextFormat:
    """What the caller gives replaces what the model was fine-tuned with."""
    saved = files.json(TEXT_FORMAT, needed=False)
    try:
        return TextFormat.parse(saved | text.model_dump(exclude_defaults=True))
    except InputError as error:
        raise InputError(f"{files.name}, {TEXT_FORMAT}: {error}") from None


def own_settings(own: GenerationConfig, is_language_model: bool) -> dict[str, Any]:
    """In our names. An encoder-decoder that has none gets our beam, in place of greedy search."""
    given: dict[str, Any] = {
        "width": own.num_beams if own.num_beams != 1 else None,
        "alpha": own.length_penalty,
        "stop": _STOPS.get(own.early_stopping),
        "max_length": own.max_new_tokens,
        "min_length": own.min_new_tokens,
        "no_repeated_ngrams": own.no_repeat_ngram_size or None,
        "repetition_penalty": own.repetition_penalty if own.repetition_penalty != 1 else None,
        "force_end": own.forced_eos_token_id is not None or None,
        "renormalise": own.renormalize_logits or None,
        "temperature": own.temperature,
        "top_k": (_TOP_K if own.do_sample and own.top_k is None else own.top_k) or None,
        "top_p": own.top_p,
        "min_p": own.min_p,
        "typical_p": own.typical_p if own.typical_p < 1 else None,
        "epsilon": own.epsilon_cutoff,
    }
    if not is_language_model:  # Theirs count the decoder's start token.
        given["max_length"] = own.max_new_tokens or (own.max_length and own.max_length - 1)
        given["min_length"] = own.min_new_tokens or max(own.min_length - 1, 0) or None
    settings = {key: value for key, value in given.items() if value is not None}
    if not (settings or is_language_model or own.num_beams or own.do_sample):
        return {}
    decoder = "beam" if "width" in settings else "sample" if own.do_sample else "greedy"
    settings |= {"decoder": decoder, "rule": "transformers"}
    if "max_length" in settings:
        settings["max_length"] += _ends_early(settings)
    return settings


def _ends_early(settings: dict[str, Any]) -> bool:
    """Our greedy search and sampling keep the last place for the end token. Theirs do not."""
    return settings["decoder"] != "beam" and "force_end" not in settings


def _clean_up(files: Pretrained) -> Callable[[str], str]:
    """As transformers does it, which leaves BPE's spaces alone, since they are exact."""
    family = files.config()["model_type"]
    has_no_json = family in ("marian", "m2m_100") and not files.find("tokenizer.json")
    if not (has_no_json or family in ("t5", "mt5")):
        return str
    if files.tokenizer_config().get("clean_up_tokenization_spaces"):
        return _stripped_and_closed_up if has_no_json else _closed_up
    return str.strip if has_no_json else str


def _closed_up(text: str) -> str:
    for spaced in _CLOSE_UP:
        text = text.replace(spaced, spaced.strip())
    return text


def _stripped_and_closed_up(text: str) -> str:
    return _closed_up(text.strip())
