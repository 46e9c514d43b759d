"""A fine-tuned run, as a folder that transformers loads."""

import json
from pathlib import Path

from jaxgen.console import log
from jaxgen.data.output import new_folder
from jaxgen.errors import InputError
from jaxgen.models.pretrained.files import TEXT_FORMAT
from jaxgen.models.pretrained.published import write_model
from jaxgen.runs.checkpoints import Which, read_weights
from jaxgen.runs.folder import RunFolder


def save(run: str | Path, *, out: str | Path, checkpoint: Which = "best") -> Path:
    """Write a run that began from `hf:NAME` to the new folder `out`. Returns the folder.

    Args:
        checkpoint: `best` on the validation data, `latest`, or a step that the run has kept.
    """
    folder = RunFolder(run)
    text = folder.config().text.model_dump(exclude_defaults=True)
    if (files := folder.pretrained_files()) is None:
        raise InputError(
            f"{folder} did not begin from a published model, so transformers has no class for it. "
            "Save a run that was trained with init.run=hf:NAME."
        )
    with new_folder(out) as draft:
        write_model(files, read_weights(folder, checkpoint), draft)
        if text:
            (draft / TEXT_FORMAT).write_text(json.dumps(text, indent=2))
    log.info("Wrote %s.", out)
    if text:
        listed = ", ".join(f"{key}={value!r}" for key, value in text.items())
        log.info("It was trained with %s. jaxgen applies that, but transformers does not.", listed)
    return Path(out)
