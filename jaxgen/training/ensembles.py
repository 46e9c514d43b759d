"""`training.ensemble`: several seeds, trained as one pack into the sub-folders of one folder."""

from pathlib import Path

from jaxgen import hosts
from jaxgen.errors import InputError, argument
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


def _size_and_seed(config: RunConfig, folder: RunFolder) -> tuple[int, int]:
    """What is not given is as the folder began. Ensembles of different seeds share no member."""
    given, count = config.given(), config.training.ensemble
    # Any host may hold the only copy, which is mirrored once the members are known.
    began = next(filter(None, hosts.on_each(lambda: _stored_size_and_seed(folder))), None)
    if began is None:
        return count, count * config.seed
    count, first_seed = began
    if count == 1:
        return 1, config.seed
    if given.get("training.ensemble", count) != count:
        raise InputError(f"{folder} is an ensemble of {count}. Choose another {argument('out')}.")
    return count, count * config.seed if "seed" in given else first_seed


def _stored_size_and_seed(folder: RunFolder) -> list[int] | None:
    if folder.exists():
        return [1, 0]
    if not folder.member(0).exists():
        return None
    first = folder.member(0).config()
    return [first.training.ensemble, first.seed]
