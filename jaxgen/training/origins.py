"""What a run takes from other runs and from published models: its tokenizers, and a teacher."""

from pathlib import Path
from typing import Any

from jaxgen.data.spool import Spool
from jaxgen.errors import InputError
from jaxgen.hosts import on_leader
from jaxgen.models.pretrained import published
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.runs.checkpoints import read_weights
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.tokenizers import LEARNED, PRETRAINED, Tokenizers, Vocabularies
from jaxgen.runs.trained import spec_of_run
from jaxgen.training.preparation import learn_vocabularies


@on_leader
def tokenizer_files(
    config: RunConfig, corpus: Spool, folder: RunFolder, cache: Path
) -> dict[str, bytes]:
    """The run's own, or those of the model that it starts or learns from, or else new ones."""
    if folder.exists():
        return folder.tokenizers().files()
    if config.init.published:
        found = published.descriptions(Pretrained(config.init.published))
        return {f"{PRETRAINED}/{name}": contents for name, contents in found.items()}
    if not (origin := config.init.parent or config.teacher):
        return Tokenizers(learn_vocabularies(config, corpus, cache), config.text).files()
    files = RunFolder(origin).tokenizers().files()
    if config.model.joint_vocabulary and len({files[name] for name in LEARNED}) > 1:
        raise InputError(
            f"This model needs one vocabulary for both sides, and {origin} has two. "
            "Give the student separate embeddings, and no copying."
        )
    return files


def teacher(config: RunConfig, own: Vocabularies, trust_code: bool) -> Any:
    """The model that `loss.teacher` names, if any. Each host reads it, as it does the data."""
    if config.teacher is None:
        return None
    folder = RunFolder(config.teacher)
    tokenizers = folder.tokenizers()
    if [one.pieces for one in tokenizers.vocabularies] != [one.pieces for one in own]:
        raise InputError(
            f"The teacher {folder} has other vocabularies than its student, so their tokens do not "
            "match. Start the student from no run, or from one with the teacher's vocabularies."
        )
    if tokenizers.text != config.text:
        raise InputError(
            f"The teacher {folder} has other text.* settings than its student, and both read the "
            "same tokens. Give the student those of the teacher."
        )
    return spec_of_run(folder, tokenizers, trust_code).assemble(read_weights(folder))
