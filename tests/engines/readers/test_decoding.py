"""A character can lie across two of the chunks in which a file is read."""

import pytest

from tidegate.engines import workspace
from tidegate.engines.readers import decoding
from tidegate.engines.readers.results import UnreadableFile

EURO = "€".encode()


@pytest.mark.parametrize("before", range(8))
@pytest.mark.parametrize("after", [b"", b"plain text"])
def test_a_whole_character_passes_and_a_cut_one_is_refused(before, after, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK", 4)
    file = tmp_path / "orders.csv"
    with workspace.open_workspace() as scratch:
        file.write_bytes(b"a" * before + EURO + after)
        assert decoding.as_utf8(scratch, file, file.name, "utf-8") == file
        file.write_bytes(b"a" * before + EURO[:2] + after)
        with pytest.raises(UnreadableFile, match="not UTF-8 on line 1"):
            decoding.as_utf8(scratch, file, file.name, "utf-8")
