"""`training.ensemble`: several seeds, trained as one pack into the sub-folders of one folder."""

from pathlib import Path

from jaxgen.errors import InputError, argument
from jaxgen.hosts import on_leader
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder


def members(config: RunConfig, out: str | Path) -> list[tuple[RunConfig, str | Path]]:
    """The runs to train, and their folders. A lone run is its own only member."""
    count, first_seed = _size_and_seed(config, RunFolder(out))
    if count == 1:
        return [(config, out)]
    given = config.given() | {"training.ensemble": count}
    return [
        (RunConfig.parse(given | {"seed": first_seed + place}), RunFolder(out).member(place).path)
        for place in range(count)
    ]


@on_leader
def _size_and_seed(config: RunConfig, folder: RunFolder) -> list[int]:
    """What is not given is as the folder began. Ensembles of different seeds share no member."""
    if folder.exists():
        return [1, config.seed]
    given, count = config.given(), config.training.ensemble
    if not folder.member(0).exists():
        return [count, count * config.seed]
    began = folder.member(0).config()
    if given.get("training.ensemble", count := began.training.ensemble) != count:
        raise InputError(f"{folder} is an ensemble of {count}. Choose another {argument('out')}.")
    return [count, count * config.seed if "seed" in given else began.seed]
