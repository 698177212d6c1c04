"""Decoding any file, and writing one whole or not at all."""

import gzip

import pytest

from ptrjax.formats.files import write_atomically, written_whole
from ptrjax.formats.text import read_lines, read_text

TEXT = "Café\nKöln €\nŠibenik\n"


@pytest.mark.parametrize(
    ("data", "encoding", "text"),
    [
        *((TEXT.encode(name), None, TEXT) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")),
        (TEXT.replace("\n", "\r").encode("cp1252"), None, TEXT),
        (gzip.compress(TEXT.replace("\n", "\r\n").encode("utf-16"), mtime=0), None, TEXT),
        (TEXT.encode() + b"Bad\xe9", None, TEXT + "Badé"),
        (TEXT.encode() + b"Bad\xe9", "UTF8", TEXT + "Badé"),
        ("Łódź".encode("cp1250"), "windows-1250", "Łódź"),
        ("東京".encode("shift_jis"), "shift_jis", "東京"),
    ],
)
def test_whole_files_and_streams_are_decoded_alike(tmp_path, data, encoding, text):
    (path := tmp_path / "a").write_bytes(data)
    assert read_text(path, encoding=encoding) == "".join(read_lines(path, encoding)) == text


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        (b"a", "klingon", "no encoding 'klingon'"),
        (b"a", "base64", "no encoding"),
        (b"a\xe9", "ascii", "damaged at byte 1"),
        ("a".encode("utf-8-sig"), "cp1250", "marked as utf-8"),
    ],
)
def test_an_encoding_that_cannot_be_right_is_refused(tmp_path, data, encoding, message):
    (path := tmp_path / "a").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read_text(path, encoding=encoding)


@pytest.mark.parametrize("error", [OSError(27, "File too large"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, error):
    write_atomically(path := tmp_path / "a", "old")
    with pytest.raises(type(error)) as caught, written_whole(path) as file:
        file.write(b"half")
        raise error
    assert getattr(caught.value, "filename", str(path)) == str(path)
    with pytest.raises(FileExistsError, match="exists already"):
        write_atomically(path, "new", replace=False)
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("a", "old")]
