"""What is settled before any work, by what the folders already hold. The first host decides."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from jaxgen.console import log
from jaxgen.data.corpus import CorpusSettings
from jaxgen.data.spool import Spool
from jaxgen.generation.decoders import check_run_defaults
from jaxgen.hosts import on_leader
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.training.defaults import resolve_defaults, tell_of_choices, tell_of_kept_settings
from jaxgen.training.pack import check_packable
from jaxgen.training.recorder import finished_history
from jaxgen.training.tensorboard import Events


def data_settings(config: RunConfig, folder: RunFolder) -> CorpusSettings:
    """Each host reads the files that it was given, or else those that the run began with."""
    stored = on_leader(lambda: folder.config().data.flat() if folder.exists() else None)()
    data = config.data
    if stored is None or data.dataset:
        return data
    kept = stored
    if data.source or data.pairs:  # The files may have moved, and are read as they were.
        how = ("encoding", "source_field", "target_field", "header")
        kept = {} if stored["dataset"] else {key: kept[key] for key in how}
    return CorpusSettings.parse(kept | data.model_dump(exclude_unset=True))


@on_leader
def claim(
    configs: Sequence[RunConfig],
    folders: Sequence[RunFolder],
    corpus: Spool,
    held: ExitStack,
    trust_code: bool,
) -> list[dict[str, Any]]:
    """Takes hold of the folders, and gives each run's settings with every one decided."""
    resolved = [
        resolve_defaults(config, corpus, folder, trust_code)
        for config, folder in zip(configs, folders, strict=True)
    ]
    check_packable(resolved)
    check_run_defaults(resolved[0].decoding.chosen)
    for config, folder in zip(resolved, folders, strict=True):
        held.enter_context(folder.claimed(config, corpus.checksums))
        if folder.exists():
            folder.set_decoding(config.decoding)
    if folders[0].exists():
        tell_of_kept_settings(configs[0], folders[0], corpus)
    else:
        tell_of_choices(resolved[0])
    return [config.flat() for config in resolved]


@on_leader
def leave_finished(folders: Sequence[RunFolder], tensorboard: bool) -> bool:
    """Whether every run is finished. If so, mends what a kill after the last save may have left."""
    histories = list(itertools.takewhile(bool, map(finished_history, folders)))
    if len(histories) < len(folders):
        return False
    for folder, history in zip(folders, histories, strict=True):
        folder.write_history(history)
        folder.drop_token_cache()
        if tensorboard:
            Events(folder, history).close()
        log.info("%s is finished.", folder)
    return True
