"""A run that starts from another must not validate on what that one was trained on."""

from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.corpus import CorpusSettings
from jaxgen.data.datasets.catalog import CATALOG
from jaxgen.data.spool import Past, SourceHashes, spool
from jaxgen.hosts import on_leader
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder


def past_of(config: RunConfig, folder: RunFolder) -> Past:
    """For `spool`. A run that has begun knows its own past, so its parent may be gone by then."""
    sources, corpus = _past(config, folder)
    return Past() if sources is None else Past(sources, CorpusSettings.parse(corpus))


@on_leader
def _past(config: RunConfig, folder: RunFolder) -> list[Any]:
    if (name := (folder.config() if folder.exists() else config).init.parent) is None:
        return [None, None]
    parent = RunFolder(name)
    if folder.exists():
        data = folder.parent_data() or (parent.config().data.flat() if parent.exists() else {})
        return [folder.trained_on(), data]
    corpus, sources = parent.config().data, parent.trained_on()
    return [_read_again(parent, corpus) if sources is None else sources, corpus.flat()]


def _read_again(parent: RunFolder, corpus: CorpusSettings) -> SourceHashes | None:
    """A run of format 1 does not record its sources. No large data set is fetched for them."""
    files = [path for path in vars(corpus).values() if isinstance(path, Path)]
    is_near = not corpus.is_named or corpus.dataset in {*CATALOG, "cmudict"}
    if is_near and all(path.is_file() for path in files):
        log.info("Reading the corpus of %s, to keep its split.", parent)
        with spool(corpus) as found:
            return found.trained_on
    log.warning("The corpus of %s is not at hand, so validation may overlap with it.", parent)
    return None
