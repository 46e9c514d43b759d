import pytest


@pytest.fixture
def file(tmp_path):
    def write(data, name="text.de"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write
