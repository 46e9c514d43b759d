"""A model's own generation settings, as transformers saves them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt

from jaxgen.models.pretrained.family import Entries, Id
from jaxgen.models.pretrained.files import Pretrained

# Those that would change outputs and have no counterpart here, with the values that change nothing.
_UNSUPPORTED = {
    "begin_suppress_tokens": [],
    "constraints": [],
    "diversity_penalty": 0,
    "dola_layers": None,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "eta_cutoff": 0,
    "exponential_decay_length_penalty": None,
    "force_words_ids": [],
    "forced_decoder_ids": [],
    "guidance_scale": 1,
    "max_time": None,
    "num_beam_groups": 1,
    "num_return_sequences": 1,
    "penalty_alpha": 0,
    "sequence_bias": [],
    "stop_strings": [],
    "token_healing": False,
    "top_h": None,
    "watermarking_config": None,
}


class GenerationConfig(Entries, frozen=True, extra="allow"):
    """Lengths that are not in `new_tokens` count the decoder's start token, or else the prompt."""

    bos_token_id: Id | None = None
    eos_token_id: Id | list[Id] | None = None
    decoder_start_token_id: Id | None = None
    forced_bos_token_id: Id | None = None
    forced_eos_token_id: Id | list[Id] | None = None
    bad_words_ids: tuple[tuple[Id, ...], ...] = ()
    suppress_tokens: tuple[Id, ...] = ()

    max_length: Annotated[int, Field(ge=2)] | None = None
    max_new_tokens: PositiveInt | None = None
    min_length: NonNegativeInt = 0
    min_new_tokens: NonNegativeInt | None = None
    no_repeat_ngram_size: NonNegativeInt | None = None
    repetition_penalty: float = 1.0
    renormalize_logits: bool = False

    num_beams: PositiveInt | None = None
    length_penalty: float | None = None
    early_stopping: bool | Literal["never"] = False

    do_sample: bool | None = None
    temperature: float | None = None
    top_k: NonNegativeInt | None = None
    top_p: float | None = None
    min_p: float | None = None
    typical_p: float = 1.0
    epsilon_cutoff: float | None = None

    @classmethod
    def read(cls, files: Pretrained) -> Self:
        """Older models keep these in config.json."""
        name = "generation_config.json" if files.find("generation_config.json") else "config.json"
        given = {key: value for key, value in files.json(name).items() if value is not None}
        return cls.parse(given, f"{files.name}, {name}")

    @property
    def banned_ids(self) -> tuple[int, ...]:
        return (*self.suppress_tokens, *(ids[0] for ids in self.bad_words_ids if len(ids) == 1))

    def unsupported(self) -> dict[str, Any]:
        given = self.model_extra or {}
        found = {key: given[key] for key, off in _UNSUPPORTED.items() if given.get(key, off) != off}
        if phrases := [list(ids) for ids in self.bad_words_ids if len(ids) > 1]:
            found["bad_words_ids"] = phrases
        if self.do_sample and (self.num_beams or 1) > 1:
            found["do_sample"] = "True with num_beams"
        return found
