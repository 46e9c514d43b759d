"""TFDS builders for the catalog. Importing this module registers them with TFDS.

Their checksums are in `checksums.tsv`, where TFDS looks for them.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from jaxgen.data.datasets.catalog import CATALOG, Record, local_file


class _FromCatalog(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.0.0")
    HOMEPAGE: ClassVar[str]
    LICENSE: ClassVar[str]
    SEVERAL_REFERENCES = True

    @property
    def _entry(self) -> str:
        config = self.builder_config
        return self.name if config is None or config.name == "raw" else f"{self.name}/{config.name}"

    def _info(self) -> tfds.core.DatasetInfo:
        source, target = CATALOG[self._entry].fields
        text = tfds.features.Text
        targets = tfds.features.Sequence(text()) if self.SEVERAL_REFERENCES else text()
        return tfds.core.DatasetInfo(
            builder=self,
            description=type(self).__doc__,
            features=tfds.features.FeaturesDict({source: text(), target: targets}),
            supervised_keys=(source, target),
            homepage=self.HOMEPAGE,
            license=self.LICENSE,
            disable_shuffling=True,  # Published outputs and references are in the files' order.
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        data = CATALOG[self._entry]

        def fetch(file: str) -> Path:
            return local_file(self._entry, file) or Path(dl_manager.download(f"{data.url}/{file}"))

        return {
            split: self._generate_examples([fetch(file) for file in files])
            for split, files in data.files.items()
        }

    def _generate_examples(self, paths: list[Path]) -> Iterator[tuple[int, Record]]:
        yield from enumerate(CATALOG[self._entry].parse(*paths))


class Multi30k(_FromCatalog):
    """German and English image captions (Elliott, Frank, Sima'an and Specia 2016)."""

    HOMEPAGE = "https://github.com/multi30k/dataset"
    LICENSE = "Non-commercial research"
    SEVERAL_REFERENCES = False
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name="raw", description="Cased text, as written."),
        tfds.core.BuilderConfig(name="tokenized", description="Lowercased, with Moses tokens."),
    ]


class Dialogsum(_FromCatalog):
    """Everyday dialogues and their summaries (Chen, Liu, Chen and Zhang 2021)."""

    HOMEPAGE = "https://github.com/cylnlp/dialogsum"
    LICENSE = "CC BY-NC-SA 4.0"


class E2e(_FromCatalog):
    """Restaurant records and their descriptions (Novikova, Dusek and Rieser 2017)."""

    HOMEPAGE = "https://github.com/tuetschek/e2e-dataset"
    LICENSE = "CC BY-SA 4.0"
