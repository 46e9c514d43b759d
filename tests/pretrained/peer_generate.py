"""What transformers writes for some lines. It runs in the peers' interpreter."""

import json
import sys


def main(name, lines, chat, settings, batch):
    import transformers

    has_encoder = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(name, dtype="float32")
    side = "right" if has_encoder else "left"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side=side)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    if chat:
        turns = [[{"role": "user", "content": line}] for line in lines]
        lines = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
    window = getattr(model.config, "max_position_embeddings", None)
    options = {"truncation": bool(window), "max_length": window, "add_special_tokens": not chat}

    def outputs(given):
        for start in range(0, len(lines), batch):
            ids = tokenizer(
                lines[start : start + batch], padding=True, return_tensors="pt", **options
            )
            found = model.generate(**ids, **given)[
                :, 1 if has_encoder else ids.input_ids.shape[1] :
            ]
            for tokens in found.tolist():
                yield {"tokens": tokens, "text": tokenizer.decode(tokens, skip_special_tokens=True)}

    return [list(outputs(given)) for given in settings]


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
