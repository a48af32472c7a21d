import pytest


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes under a name, and gives the path."""

    def write(content, name="samples.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
