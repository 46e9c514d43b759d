"""Tiny random models that transformers saves, and its logits. It runs in the peers' interpreter."""

import json
import sys
from pathlib import Path

CORPUS = [
    "Two dogs run across a green field, and a man watches.",
    "Zwei Hunde laufen über ein grünes Feld, und ein Mann schaut zu.",
    "The quick brown fox jumps over the lazy dog!",
]
LANGUAGE_MODEL = {
    "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4,
    "num_key_value_heads": 2, "max_position_embeddings": 128,
}  # fmt: skip
TRANSLATOR = {
    "d_model": 16, "encoder_layers": 2, "decoder_layers": 1, "encoder_attention_heads": 2,
    "decoder_attention_heads": 2, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24,
    "max_position_embeddings": 128,
}  # fmt: skip
T5 = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_heads": 2}
SIZES = dict.fromkeys(("llama", "qwen2", "qwen3"), LANGUAGE_MODEL) | {
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 128},
    "t5": T5 | {"decoder_start_token_id": 0},
    "mt5": T5 | {"num_decoder_layers": 1},
    "bart": TRANSLATOR,
    "marian": TRANSLATOR,
    "m2m_100": TRANSLATOR,
}


def learn_pieces(path, texts=CORPUS, **options):
    import sentencepiece

    with path.open("wb") as file:
        options |= {"vocab_size": 60 + 256 * ("byte_fallback" in options), "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=file, hard_vocab_limit=False, **options
        )
    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return model.id_to_piece(list(range(len(model))))


def numbered(path, *pieces):
    path.write_text(json.dumps({piece: n for n, piece in enumerate(dict.fromkeys(pieces))}))
    return str(path)


def make_tokenizer(kind, folder):
    import transformers as hf

    if kind.startswith("marian"):
        english = learn_pieces(source := folder / "source.spm", CORPUS[::2])[3:]
        german = learn_pieces(target := folder / "target.spm", CORPUS[1:2])[3:]
        ids = numbered(folder / "ids", "</s>", "<unk>", "<pad>", ">>deu<<", *english, *german)
        own = numbered(folder / "own", "</s>", "<unk>", "<pad>", *german)
        apart = {"target_vocab_file": own, "separate_vocabs": True} if "apart" in kind else {}
        return hf.MarianTokenizer(str(source), str(target), ids, **apart)
    if kind == "m2m":
        pieces = learn_pieces(path := folder / "pieces", model_type="bpe")
        ids = numbered(folder / "ids", "<s>", "<pad>", "</s>", "<unk>", *reversed(pieces))
        marks = {"additional_special_tokens": ["__de__", "__en__"]}
        return hf.M2M100Tokenizer(ids, str(path), src_lang="en", tgt_lang="de", **marks)
    if kind == "nllb":
        learn_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")
        languages = {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}
        marks = list(languages.values())
        return hf.NllbTokenizer.from_pretrained(folder, extra_special_tokens=marks, **languages)
    if kind == "t5":
        learn_pieces(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
        return hf.T5Tokenizer.from_pretrained(folder)
    if kind == "llama":
        learn_pieces(folder / "tokenizer.model", model_type="bpe", byte_fallback=True)
        return hf.LlamaTokenizer.from_pretrained(folder, add_bos_token=True)
    empty = {"qwen": hf.Qwen2Tokenizer, "gpt2": hf.GPT2Tokenizer, "bart": hf.BartTokenizer}[kind]()
    return empty.train_new_from_iterator([CORPUS], 300, show_progress=False)


def save(folder, family, tokenizer, config=(), dtype="float32", shard="1GB", spm_only=False):
    import torch
    import transformers as hf

    (scratch := folder.with_suffix(".scratch")).mkdir()
    tokenizer = make_tokenizer(tokenizer, scratch)
    tokenizer.save_pretrained(folder)
    if spm_only:
        (folder / "tokenizer.json").unlink()
        (scratch / "spiece.model").replace(folder / "spiece.model")
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("eos", "pad")}
    if family == "marian":
        ids["decoder_start_token_id"] = tokenizer.pad_token_id
    if tokenizer.init_kwargs.get("separate_vocabs"):
        ids["decoder_vocab_size"] = len(tokenizer.target_encoder)
    size = len(tokenizer) + (108 if family == "m2m_100" else 3)
    config = hf.AutoConfig.for_model(family, vocab_size=size, **SIZES[family] | ids | dict(config))
    torch.manual_seed(0)
    model = kind_of(config).from_config(config)
    for weight in model.parameters():
        if weight.requires_grad and not (family == "marian" and weight.shape[0] == 128):
            weight.data += 0.2 * torch.randn_like(weight)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias += torch.randn_like(model.final_logits_bias)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard)


def kind_of(config):
    import transformers as hf

    return hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM


def read(folder, source, target):
    import torch
    import transformers as hf

    config = hf.AutoConfig.from_pretrained(folder)
    model, report = kind_of(config).from_pretrained(folder, output_loading_info=True)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    ids, model = tokenizer(source).input_ids, model.float()
    if config.is_encoder_decoder:
        labels = tokenizer(text_target=target).input_ids
        previous = torch.tensor([[config.decoder_start_token_id, *labels[:-1]]])
        logits = model(input_ids=torch.tensor([ids]), decoder_input_ids=previous).logits[0]
    else:
        labels = [*tokenizer(target, add_special_tokens=False).input_ids, tokenizer.eos_token_id]
        logits = model(torch.tensor([ids + labels[:-1]])).logits[0, len(ids) - 1 :]
    return {
        "source": ids,
        "target": labels,
        "text": tokenizer.decode(labels, skip_special_tokens=True),
        "logits": logits.tolist(),
        "faults": [str(key) for keys in report.values() for key in keys],
    }


def main(folder, cases, source, target):
    """A case with no folder yet is saved first."""
    for name, case in cases.items():
        if not Path(folder, name).exists():
            save(Path(folder, name), **case)
    return {name: read(Path(folder, name), source, target) for name in cases}


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
