"""From a pretrained T5 to a generator."""

from jaxgen.data.output_length import LengthLimit
from jaxgen.data.pretrained_vocabulary import PretrainedVocabulary
from jaxgen.errors import InputError
from jaxgen.generation.generator import Generator
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.models.t5 import T5
from jaxgen.models.t5_checkpoint import Checkpoint

# There are no training pairs to fit it to. It leaves room for a translation or a short answer.
_LENGTH_LIMIT = LengthLimit(slope=1.5, offset=32)


def load_pretrained(name: str) -> Generator:
    """`name` is a model on the Hugging Face hub, or a folder."""
    if not name:
        raise InputError("hf: needs a name or a folder after it, as in hf:google-t5/t5-small.")
    files = Pretrained(name)
    saved = Checkpoint.open(files)
    config, tokenizer = saved.config, files.tokenizer()
    unknown_id = tokenizer.token_to_id("<unk>")
    if unknown_id is None or tokenizer.get_vocab_size() > config.vocab_size:
        raise InputError(
            f"{name}: tokenizer.json does not fit the model, which needs an <unk> piece and at "
            f"most {config.vocab_size} in all. Save the model's own tokenizer beside it."
        )
    ids = config.pad_token_id, config.eos_token_id, unknown_id
    vocabulary = PretrainedVocabulary(tokenizer, config.vocab_size, *ids)
    return Generator(T5(saved), vocabulary, vocabulary, _LENGTH_LIMIT)
