import pytest


@pytest.fixture
def row_by_row(monkeypatch):
    """Makes each line or two of a text a chunk, as the rows of a large file are many."""
    from streameval.cli.reading import chunks
    from streameval.cli.reading.formats import streams

    monkeypatch.setattr(streams, "PIECE_CHARACTERS", 1)
    monkeypatch.setattr(streams, "CHARACTERS_PER_COLUMN", 0)
    monkeypatch.setattr(streams, "HEAD_CHARACTERS", 1)
    monkeypatch.setattr(chunks, "_FEW_ROWS", 1)
