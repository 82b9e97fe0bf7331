"""How each model family wants its prompt laid out.

A template is words separated by spaces. `{prefix}` and `{suffix}` are the text around the cursor,
`{files}` is the `file` template once for each other file, `<...>` is a control token, and anything
else is text with `{path}`, `{text}`, `{repository}` and `{comment}` filled in (`~` is a space).
`^` marks where the model saw a text start, which for SentencePiece means an added space. That
space goes to the layout's own words, so that it never indents the user's first line.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rest_lsp.errors import UserError
from rest_lsp.models.tokenizer import Tokenizer

_COMMENTED_FILE = "{comment}~{path}\n{text}\n"
_COMMENTED_PATH = "{comment}~{path}\n"
# These share their siblings' markers, but were never trained to infill.
_NO_INFILLING = re.compile(r"codellama.*(python|34b|70b)|^(?!.*coder).*qwen", re.IGNORECASE)
_MELLUM_TOKENS = 98304


@dataclass(frozen=True)
class Format:
    name: str
    alone: str  # a text with no name
    with_files: str  # the file's path, after any number of other files
    file: str = _COMMENTED_FILE

    def markers(self) -> set[str]:
        words = f"{self.alone} {self.with_files} {self.file}".split(" ")
        return {word for word in words if word.endswith(">")}


def _psm(name: str, prefix: str, suffix: str, middle: str) -> Format:
    """For a model with no format for repositories: other files are comments in the prefix."""
    rest = f"{{prefix}} {suffix} {{suffix}} {middle}"
    return Format(name, f"{prefix} {rest}", f"{prefix} ^ {{files}} {_COMMENTED_PATH} {rest}")


CODELLAMA_SPM = Format(
    "codellama-spm",
    "▁<PRE> ▁<SUF> {suffix} ▁<MID> {prefix}",
    # CodeLlama has no repository format. Other files go first, where they stay cached.
    f"^ {{files}} ▁<PRE> ▁<SUF> {{suffix}} ▁<MID> ^ {_COMMENTED_PATH} {{prefix}}",
)
CODELLAMA_PSM = _psm("codellama-psm", "▁<PRE>", "▁<SUF>", "▁<MID>")
QWEN = Format(
    "qwen2.5-coder",
    "<|fim_prefix|> {prefix} <|fim_suffix|> {suffix} <|fim_middle|>",
    "<|repo_name|> {repository}\n {files} <|file_sep|> {path}\n "
    "<|fim_prefix|> {prefix} <|fim_suffix|> {suffix} <|fim_middle|>",
    "<|file_sep|> {path}\n{text}",
)
STARCODER2 = Format(
    "starcoder2",
    "<fim_prefix> {prefix} <fim_suffix> {suffix} <fim_middle>",
    "<repo_name> {repository} {files} <file_sep> <fim_prefix> {path}\n "
    "{prefix} <fim_suffix> {suffix} <fim_middle>",
    "<file_sep> {path}\n{text}",
)
STARCODER = _psm("starcoder", "<fim_prefix>", "<fim_suffix>", "<fim_middle>")
DEEPSEEK = _psm("deepseek-coder", "<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>")
GRANITE = _psm("granite4", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
CODEGEMMA = Format(
    "codegemma",
    QWEN.alone,
    f"{{files}} {{path}}\n {QWEN.alone}",
    "{path}\n{text} <|file_separator|>",
)
MELLUM = Format(
    "mellum",
    "<fim_suffix> {suffix} <fim_prefix> {prefix} <fim_middle>",
    "{files} <filename> {path}\n <fim_suffix> {suffix} <fim_prefix> {prefix} <fim_middle>",
    "<filename> {path}\n{text}",
)
SEED_CODER = Format(
    "seed-coder",
    "<[fim-suffix]> {suffix} <[fim-prefix]> {prefix} <[fim-middle]>",
    f"<[fim-suffix]> {{suffix}} <[fim-prefix]> {{files}} {_COMMENTED_PATH} {{prefix}} "
    "<[fim-middle]>",
)
LEFT_TO_RIGHT = Format("left-to-right", "{prefix}", f"^ {{files}} {_COMMENTED_PATH} {{prefix}}")

FORMATS = {
    form.name: form
    for form in (
        *(CODELLAMA_SPM, CODELLAMA_PSM, QWEN, CODEGEMMA, GRANITE, MELLUM, STARCODER2, STARCODER),
        *(SEED_CODER, DEEPSEEK, LEFT_TO_RIGHT),
    )
}
"""By preference, where a tokenizer has the markers of several."""


def choose_format(
    tokenizer: Tokenizer,
    model_name: str = "",
    layout: str = "auto",
    infill_order: str = "spm",
    declared: Sequence[str] = (),
) -> Format:
    """`declared` is the prefix, suffix and middle marker that a GGUF file names."""
    fitting = [form for form in FORMATS.values() if form.markers() <= set(tokenizer.marker_names)]
    if layout != "auto":
        if FORMATS.get(layout) not in fitting:
            names = ", ".join(form.name for form in fitting)
            raise UserError(
                f"This model has no markers for the layout {layout}. Use {names} or auto."
            )
        return FORMATS[layout]
    if _NO_INFILLING.search(model_name):
        return LEFT_TO_RIGHT
    # Mellum has StarCoder's markers, in another order.
    is_mellum = "mellum" in model_name.lower() or tokenizer.size == _MELLUM_TOKENS
    unwanted = (None if is_mellum else MELLUM, CODELLAMA_SPM if infill_order == "psm" else None)
    best = next(form for form in fitting if form not in unwanted)
    if best is LEFT_TO_RIGHT and declared and not any(" " in marker for marker in declared):
        return _psm("declared", *declared)
    return best


class Layout:
    def __init__(self, form: Format, tokenizer: Tokenizer, start_ids: Sequence[int]) -> None:
        self.name = form.name
        self.infills = "{suffix}" in form.alone
        self._form = form
        self._tokenizer = tokenizer
        self._start_ids = start_ids
        # Other files rarely change between keystrokes.
        self._encode = lru_cache(maxsize=256)(tokenizer.encode)

    @staticmethod
    def left_to_right(tokenizer: Tokenizer, start_ids: Sequence[int]) -> "Layout":
        return Layout(LEFT_TO_RIGHT, tokenizer, start_ids)

    def build(
        self,
        prefix: Sequence[int],
        suffix: Sequence[int],
        *,
        path: str = "",
        repository: str = "",
        files: Sequence[tuple[str, str]] = (),
        comment: str = "#",
    ) -> list[int]:
        parts = {"{prefix}": prefix, "{suffix}": suffix}
        own = {"path": path, "repository": repository, "comment": comment}
        ids, starts = list(self._start_ids), False
        for word, texts in self._words(own, files):
            if word in parts:
                ids += parts[word]
            elif (marker := self._tokenizer.marker(word)) is not None:
                ids.append(marker)
            elif word != "^":
                ids += self._encode(word.replace("~", " ").format(**texts), start=starts)
            starts = word == "^"
        return ids

    def _words(
        self, own: dict[str, str], files: Sequence[tuple[str, str]]
    ) -> Iterator[tuple[str, dict[str, str]]]:
        """The template's words, each with the texts that fill it in."""
        template = self._form.with_files if files or own["path"] else self._form.alone
        for word in template.split(" "):
            if word != "{files}":
                yield word, own
                continue
            for path, text in files:
                other = own | {"path": path, "text": text.removesuffix("\n") + "\n"}
                yield from ((part, other) for part in self._form.file.split(" "))
