"""A file gives the text that was written, or is refused."""

import pytest

from tidegate.engines.local import workspace
from tidegate.engines.readers import decoding
from tidegate.engines.readers.results import UnreadableFile

EURO = "€".encode()


@pytest.mark.parametrize("before", range(8))
@pytest.mark.parametrize("after", [b"", b"plain text"])
def test_a_whole_character_passes_and_a_cut_one_is_refused(before, after, tmp_path, monkeypatch):
    """A character can lie across two of the chunks in which a file is read."""
    monkeypatch.setattr(decoding, "CHUNK", 4)
    file = tmp_path / "orders.csv"
    with workspace.open_workspace() as space:
        file.write_bytes(b"a" * before + EURO + after)
        assert decoding.as_utf8(space, file, file.name, "utf-8") == file
        file.write_bytes(b"a" * before + EURO[:2] + after)
        with pytest.raises(UnreadableFile, match="not UTF-8 on line 1"):
            decoding.as_utf8(space, file, file.name, "utf-8")


def converted(tmp_path, content, stated=None):
    (file := tmp_path / "orders.csv").write_bytes(content)
    with workspace.open_workspace() as space:
        return decoding.as_utf8(space, file, file.name, stated).read_bytes().decode()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_the_usual_encodings_need_no_setting(tmp_path, encoding):
    text = "id,full_name,note\r\n1,Hélène Müller,€5 off\r\n2,José Muñoz,\r\n"
    assert converted(tmp_path, text.encode(encoding)) == text


def test_the_first_accent_may_come_late(tmp_path):
    text = "1,Ann Lee\n" * (decoding.CHUNK // 9) + "2,Zoë Day\n"
    assert converted(tmp_path, text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("content", "stated", "line"),
    [
        ("id,name\n1,Иван Петров\n2,Ольга\n".encode("cp1251"), None, 2),
        ("id,name\n1,Zoë\n".encode() + "2,José\n".encode("cp1252"), None, 3),
        ("id,name\n1,Zoë\n".encode("cp1252"), "utf-8", 2),
        (b"id,name\n1,a\n2,\x81\n", "cp1252", 3),
    ],
    ids=["another code page", "two encodings", "not as stated", "no such letter"],
)
def test_text_in_doubt_is_refused_with_its_line_and_the_remedy(tmp_path, content, stated, line):
    with pytest.raises(UnreadableFile, match=f"on line {line}. .* set the custom property encoding"):
        converted(tmp_path, content, stated)
