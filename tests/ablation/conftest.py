import pytest

import jaxgen
from tests.ablation.examples import GRID, METRICS, REFERENCES, SOURCES


@pytest.fixture(scope="session")
def generator(tiny_run):
    return jaxgen.load(tiny_run)


@pytest.fixture(scope="session")
def ablated(generator, tmp_path_factory):
    """An ablation and its folder. Copy the folder before any change."""
    out = tmp_path_factory.mktemp("ablation")
    title = "</title><script>document.title = 'ran'</script>"
    options = {"out": out, "grid": GRID, "metrics": METRICS, "title": title}
    return jaxgen.ablate(generator, SOURCES, REFERENCES, **options), out
