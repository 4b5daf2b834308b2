import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes, exactly as given, to a file in a temporary folder."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
