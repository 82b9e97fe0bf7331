import os
import random

import pytest

from rest_lsp.errors import UserError
from rest_lsp.indexing.reading import read_source
from rest_lsp.text import decode_source

FRENCH = "# café, naïve\nname = 'Zoë'\n"
JAPANESE = "# これは東京のコメントです\nx = 1\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((FRENCH, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1")),
        *((FRENCH, name) for name in ("utf-16-le", "utf-16-be")),
        *((JAPANESE, name) for name in ("utf-8", "utf-16", "shift_jis", "euc_jp")),
        ("price = '5 €' # “quoted”\n", "cp1252"),
        ("#!/usr/bin/python\n# -*- coding: koi8-r -*-\n# привет\n", "koi8-r"),
        ("# coding=gbk\n# 你好\n", "gbk"),
        ('<?xml version="1.0" encoding="ISO-8859-2"?>\n<a>Łódź</a>\n', "iso-8859-2"),
        ("a\x0cb\u2028c\x85d\n", "utf-8"),
        ("", "utf-8"),
    ],
)
def test_twins_in_any_encoding_read_the_same(text, encoding, line_end):
    assert decode_source(text.replace("\n", line_end).encode(encoding)) == text


@pytest.mark.parametrize(
    "name", ["nonsense", "utf-16", "utf-7", "rot13", "unicode_escape", "ascii"]
)
def test_a_wrong_coding_line_is_ignored(name):
    text = f"# coding: {name}\ns = 'a+b \\ud800 é'\n"
    assert decode_source(text.encode()) == text


@pytest.mark.parametrize("code_lines", [0, 30, 20_000])
@pytest.mark.parametrize(
    ("comment", "encoding"),
    [
        ("读取配置文件并返回结果", "gbk"),
        ("Проверка входных данных", "cp1251"),
        ("顧客情報取得処理", "shift_jis"),
        ("설정 파일을 읽습니다", "cp949"),
        ("Größe der Datei prüfen", "cp1252"),
        ("é", "utf-8"),
    ],
)
def test_one_comment_among_much_code_tells_an_undeclared_encoding(comment, encoding, code_lines):
    text = "total = sum(prices) + 1\n" * code_lines + f"# {comment}\nx = 1\n"
    assert decode_source(text.encode(encoding)) == text


def test_a_stray_byte_leaves_the_code_as_it_is():
    text = decode_source(FRENCH.encode() + b"\xff\nx = 1\n")
    assert "\nname = 'Zo" in text and text.endswith("\nx = 1\n")


def test_binary_data_is_not_text():
    noise = random.Random(0).randbytes(2000)
    for data in (noise, noise.replace(b"\0", b"x"), b"\x7fELF\x02" + bytes(100), bytes(64)):
        assert decode_source(data) is None


def test_what_cannot_be_read_is_refused_by_name(tmp_path):
    (tmp_path / "binary").write_bytes(bytes(64))
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", 33 << 20)
    causes = {"absent": "No such", ".": "Cannot read", "binary": "not a text"}
    for name, cause in (causes | {"huge": "over 32 MB"}).items():
        with pytest.raises(UserError, match=cause):
            read_source(tmp_path / name)


@pytest.mark.posix
def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="regular"):
        read_source(tmp_path / "pipe")
