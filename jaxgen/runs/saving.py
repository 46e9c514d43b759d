"""A fine-tuned run, as a folder that transformers loads."""

import tempfile
from pathlib import Path

from jaxgen.console import log
from jaxgen.data.output import check_local
from jaxgen.errors import InputError, argument
from jaxgen.models.pretrained.published import write_model
from jaxgen.runs.checkpoints import Which, read_weights
from jaxgen.runs.folder import RunFolder


def save(run: str | Path, *, out: str | Path, checkpoint: Which = "best") -> Path:
    """Write a run that began from `hf:NAME` to the new folder `out`. Returns the folder.

    Args:
        checkpoint: `best` on the validation data, `latest`, or a step that the run has kept.
    """
    check_local(out)
    folder, out = RunFolder(run), Path(out)
    text = folder.config().text.model_dump(exclude_defaults=True)
    if (files := folder.pretrained_files()) is None:
        raise InputError(
            f"{folder} did not begin from a published model, so transformers has no class for it. "
            "Save a run that was trained with init.run=hf:NAME."
        )
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is in use. Give {argument('out')} a new or empty folder.")
    weights = read_weights(folder, checkpoint)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".jaxgen-", dir=out.parent) as scratch:
        (draft := Path(scratch, "model")).mkdir()
        write_model(files, weights, draft)
        draft.replace(out)
    log.info("Wrote %s.", out)
    if text:
        listed = ", ".join(f"{key}={value!r}" for key, value in text.items())
        log.info("The folder does not say so, but the model was trained with %s.", listed)
    return out
