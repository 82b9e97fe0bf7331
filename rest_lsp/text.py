"""Bytes as text, in whatever encoding they were saved."""


def decode_source(data: bytes) -> str | None:
    """The text with LF line ends and no byte-order mark, or None if the bytes are binary."""
    import chardet

    # Code is nearly all ASCII, which says nothing of its encoding and drowns the lines that do.
    lines = data.splitlines(keepends=True) if 0 in data or not data.isascii() else []
    declared = [line for line in lines[:2] if b"coding" in line and line.isascii()]
    encoding = chardet.detect(
        b"".join(declared + [line for line in lines if not line.isascii() or 0 in line]),
        encoding_era=chardet.EncodingEra.ALL if declared else chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["utf-7"],
        prefer_superset=True,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        return None
    text = data.decode(encoding, "replace").lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def plain_text(text: str, *, first_line: bool = True) -> str:
    text = text.removeprefix("\ufeff") if first_line else text
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
