import pytest


@pytest.fixture(autouse=True, scope="module")
def _quick_compiles(quick_compiles):
    """Every model here is a toy."""
