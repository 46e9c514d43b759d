"""A published model's two vocabularies, from the files that transformers saves."""

import dataclasses
import re
from typing import Any

from jaxgen.data.pretrained_tokenizers import FastTokenizer, Ids, SentencePieceFile, Tokenizer
from jaxgen.data.pretrained_vocabulary import PretrainedVocabulary
from jaxgen.data.prompts import Prompted, TextFormat, chat_prompt, with_template
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.models.pretrained import published
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.models.pretrained.generation_config import GenerationConfig

# M2M's files do not list its languages. They take the ids after its pieces, in this order.
_M2M_LANGUAGES = (
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu "
    "ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr "
    "ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr "
    "uk ur uz vi wo xh yi yo zh zu",
    "en ha is ja cs ru zh de",  # the models for WMT21
)
_LANGUAGE_PIECE = re.compile(r"__(\w+)__|([a-z]{3}_[A-Z][a-z]{3})")


def read_vocabularies(
    files: Pretrained, text: TextFormat
) -> tuple[Vocabulary, PretrainedVocabulary]:
    """The source's gives all that the model reads. The target's closes with the end token."""
    config, own = published.read_config(files), GenerationConfig.read(files)
    reader, writer = _tokenizers(files)
    source = PretrainedVocabulary(
        tokenizer=reader,
        size=config.source_vocab_size or config.vocab_size,
        eos_ids=config.eos_ids,
        opening=reader.opening,
        closing=reader.closing,
    )
    forced: Ids = () if own.forced_bos_token_id is None else (own.forced_bos_token_id,)
    if files.config()["model_type"] == "m2m_100":
        source, forced = _with_languages(files, text, source, forced)
    elif text.source_language or text.target_language:
        raise InputError(
            f"{files.name} takes no languages by name; only M2M and NLLB do. Where a model reads "
            f"one from its source, give it as in {argument('template')} '>>fra<< {{source}}'."
        )
    if not config.encoder_layers:
        forced = ()
        source = dataclasses.replace(source, closing=())
    target = PretrainedVocabulary(
        tokenizer=writer,
        size=config.vocab_size,
        eos_ids=config.eos_ids,
        opening=forced or (writer.opening if config.encoder_layers else ()),
        closing=config.eos_ids[:1],
        forced=forced,
        banned=own.banned_ids,
        continues_text=not (config.encoder_layers or text.chat),
    )
    for side in source, target:
        _check_fit(files, side)
    return with_template(_in_chat(files, source) if text.chat else source, text.template), target


def _tokenizers(files: Pretrained) -> tuple[Tokenizer, Tokenizer]:
    settings, family = files.tokenizer_config(), files.config()["model_type"]
    only: Tokenizer
    if family == "marian":
        targets = "target_vocab.json" if settings.get("separate_vocabs") else "vocab.json"
        return (
            SentencePieceFile(files.file("source.spm"), files.json("vocab.json")),
            SentencePieceFile(files.file("target.spm"), files.json(targets)),
        )
    if family == "m2m_100" and not files.find("tokenizer.json"):
        codes = _M2M_LANGUAGES[settings.get("language_codes") == "wmt21"].split()
        path, ids = files.file("sentencepiece.bpe.model"), files.json("vocab.json")
        only = SentencePieceFile(path, ids, [f"__{code}__" for code in codes])
    elif (
        family in ("t5", "mt5") and not files.find("tokenizer.json") and files.find("spiece.model")
    ):
        sentinels = [f"<extra_id_{n}>" for n in reversed(range(settings.get("extra_ids", 100)))]
        only = SentencePieceFile(files.file("spiece.model"), added=sentinels)
    else:
        only = FastTokenizer(files.tokenizer(), files.json("tokenizer.json"))
    return only, only


def _check_fit(files: Pretrained, side: PretrainedVocabulary) -> None:
    """A special piece may lack an embedding, as `<mask>` does in BART's summariser."""
    beyond = range(side.size, side.tokenizer.size or 0)
    if any(token not in side.tokenizer.textless for token in beyond):
        raise InputError(
            f"{files.name}: the tokenizer has {side.tokenizer.size} pieces, and the model only "
            f"{side.size}. Save the model's own tokenizer beside it."
        )


def _with_languages(
    files: Pretrained, text: TextFormat, source: PretrainedVocabulary, forced: Ids
) -> tuple[PretrainedVocabulary, Ids]:
    """A text opens with its language's id. The model's files may name either language."""
    settings, tokenizer = files.tokenizer_config(), source.tokenizer
    found = {n: _LANGUAGE_PIECE.fullmatch(tokenizer.piece(n) or "") for n in tokenizer.textless}
    languages = {match[1] or match[2]: n for n, match in sorted(found.items()) if match}

    def language(option: str, code: str | None) -> Ids:
        if code is None:
            examples = sorted(languages, key=lambda code: not code.startswith(("de", "en")))[:2]
            raise InputError(
                f"{files.name} knows many languages. Give {argument(option)} one of its codes, "
                f"such as {' or '.join(examples)}."
            )
        if code not in languages:
            raise unknown_name(argument(option), code, languages)
        return (languages[code],)

    mark = language("source_language", text.source_language or settings.get("src_lang"))
    if text.target_language or not forced:
        forced = language("target_language", text.target_language or settings.get("tgt_lang"))
    end = source.eos_ids[:1]
    if settings.get("legacy_behaviour"):
        return dataclasses.replace(source, opening=(), closing=end + mark), forced
    return dataclasses.replace(source, opening=mark, closing=end), forced


def _in_chat(files: Pretrained, source: PretrainedVocabulary) -> Any:
    settings = files.tokenizer_config()
    path = files.find("chat_template.jinja")
    template = path.read_text("utf-8") if path else settings.get("chat_template")
    if isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}.get("default")
    if not template:
        raise InputError(
            f"{files.name} has no chat template. Leave out {argument('chat')}, or write the "
            f"prompt yourself with {argument('template')}."
        )
    # The template writes the special tokens itself.
    bare = dataclasses.replace(source, opening=(), closing=())
    return Prompted(bare, chat_prompt(template, files.special_tokens(), files.name))
