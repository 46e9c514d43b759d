"""What a run takes from other runs: its tokenizers, and a teacher."""

from pathlib import Path
from typing import Any

from jaxgen.data.spool import Spool
from jaxgen.data.vocabulary import SentencePieceTokenizer
from jaxgen.errors import InputError
from jaxgen.hosts import on_leader
from jaxgen.runs.checkpoints import read_weights
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.trained import Vocabularies, spec_of_run
from jaxgen.training.defaults import teacher_of
from jaxgen.training.preparation import choose_vocabularies


def vocabularies(config: RunConfig, corpus: Spool, folder: RunFolder, cache: Path) -> Vocabularies:
    """The run's own, or those of the run that it starts or learns from, or else new ones."""

    @on_leader
    def inherited() -> list[bytes] | None:
        origin = folder.path if folder.exists() else config.init.run or teacher_of(config)
        return [one.serialised for one in RunFolder(origin).vocabularies()] if origin else None

    if not (found := inherited()):
        return choose_vocabularies(config, corpus, folder, cache)
    if config.model.joint_vocabulary and found[0] != found[1]:
        raise InputError(
            f"This model needs one vocabulary for both sides, and {teacher_of(config)} has two. "
            "Give the student separate embeddings, and no copying."
        )
    source, target = map(SentencePieceTokenizer, found)
    return source, target


def teacher(config: RunConfig, own: Vocabularies, trust_code: bool) -> Any:
    """The model that `loss.teacher` names, if any. Each host reads it, as it does the data."""
    if (name := teacher_of(config)) is None:
        return None
    folder = RunFolder(name)
    theirs = folder.vocabularies()
    if [one.pieces for one in theirs] != [one.pieces for one in own]:
        raise InputError(
            f"The teacher {name} has other vocabularies than its student, so their tokens do not "
            "match. Start the student from no run, or from one with the teacher's vocabularies."
        )
    return spec_of_run(folder, theirs, trust_code).assemble(read_weights(folder))
