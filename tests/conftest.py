import pytest

from eigenlens.analysis import loading
from eigenlens.parts import blocks
from eigenlens.tables import parquet, text_file


@pytest.fixture
def small_blocks(monkeypatch):
    """Files of a few hundred kilobytes are read in many parts, as large ones are."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**15)
    monkeypatch.setattr(text_file, "HEAD_BYTES", 2**12)
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 2**15)
    monkeypatch.setattr(text_file, "_MARGIN", 2**11)
    monkeypatch.setattr(parquet, "_READER_BYTES", 2**15)
    monkeypatch.setattr(loading, "WHOLE_BYTES", dict.fromkeys(loading.WHOLE_BYTES, 0))
