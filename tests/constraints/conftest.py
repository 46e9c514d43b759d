import pytest

from jaxgen.constraints import Speller
from tests.constraints.walking import EOS, PIECES


@pytest.fixture(scope="session")
def speller():
    return Speller(PIECES, EOS, special_ids=(0, 1))
