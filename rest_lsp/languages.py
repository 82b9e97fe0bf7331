"""One record for each language, whatever an editor, a dataset or a file name calls it.

The names are LSP language ids. A dialect shares its language's name (TSX is "typescript"),
because the two are served by the same corpus.
"""

from dataclasses import dataclass
from os import PathLike
from pathlib import PurePath
from typing import Any


@dataclass(frozen=True)
class Language:
    """All that is known of a language. Lists are written as words with spaces between them."""

    name: str
    comment: str = "#"  # what opens one; a block's opening, where there are only blocks
    extensions: str = ""
    other_names: str = ""
    kin: str = ""  # a language that it calls into, and so shares names with
    grammar: str = ""  # "x" is `tree_sitter_x.language()`, and "x.y" is `tree_sitter_x.y()`
    queries: str = ""  # its folders in syntax/queries
    unread: str = ""  # a pattern for text that the grammar must not see
    islands: str = ""  # a pattern whose named groups are the only code, as in a template
    hides_unexported: bool = False  # in a file that exports anything

    @property
    def family(self) -> str:
        return self.kin or self.name


_EXPORT_MACRO = r"\b(?<!#define )[A-Z][A-Z\d_]{0,40}_(?:API|EXPORTS?|PUBLIC) (?=\w)"
_MARKUP = (
    r"(?s)<script\b[^>]{0,200}>(?P<script>.*?)(?:</script>|\Z)|<style\b.*?(?:</style>|\Z)"
    r"|<!--.*?(?:-->|\Z)|</?(?P<component>[A-Z]\w*+)(?=.)"
)
_VUE = _MARKUP + r'|\{\{(?P<shown>(?:[^}]|\}(?!\}))++)|\s(?:[:@#]|v-)[\w.:-]*+="(?P<bound>[^"]++)'
_SVELTE = _MARKUP + r"|\{(?:[#@]\w++|:else if|(?![/:]))(?P<shown>(?:[^{}]|\{[^{}]*+\})++)"
_CPP: dict[str, Any] = {"grammar": "cpp", "queries": "c cpp", "unread": _EXPORT_MACRO}
_TS: dict[str, Any] = {"queries": "typescript", "hides_unexported": True}
_TS |= {"grammar": "typescript.language_typescript"}
_TEMPLATE: dict[str, Any] = _TS | {"kin": "typescript", "queries": "typescript template"}
_TSX: dict[str, Any] = _TS | {"grammar": "typescript.language_tsx", "queries": "typescript tsx"}

# A dialect with its own grammar has a second record, after its language's.
LANGUAGES = (
    Language("assembly", ";", "asm s", "asm nasm"),
    Language("bat", "REM", "bat cmd", "batchfile dosbatch"),
    Language("c", "//", "c", kin="cpp", grammar="c", queries="c"),
    # A header may be C++, whose grammar reads C as well.
    Language("c", "//", "h", kin="cpp", **_CPP),
    Language("clojure", ";;", "clj cljs cljc"),
    Language("cmake", "#", "cmake"),
    Language("cpp", "//", "cc cpp cxx c++ hh hpp hxx inl", "c++", **_CPP),
    Language("csharp", "//", "cs", "c-sharp c_sharp c# cs", grammar="c_sharp", queries="csharp"),
    Language("css", "//", "css scss less", "scss less"),
    Language("cuda", "//", "cu cuh", "cuda-cpp", kin="cpp", **_CPP),
    Language("dart", "//", "dart"),
    Language("dockerfile", "#", "dockerfile", "docker"),
    Language("elixir", "#", "ex exs"),
    Language("erlang", "%", "erl hrl"),
    Language("fortran", "!", "f f90 f95"),
    Language("fsharp", "//", "fs fsx", "f-sharp f#"),
    Language("go", "//", "go", "golang", grammar="go", queries="go"),
    Language("groovy", "//", "groovy gradle"),
    Language("haskell", "--", "hs"),
    Language("html", "<!--", "html htm"),
    Language("ini", ";", "ini cfg", "dosini"),
    Language("java", "//", "java", grammar="java", queries="java"),
    Language("javascript", "//", "js jsx mjs cjs", "javascriptreact jsx js", "typescript", **_TSX),
    Language("json", "//", "json jsonc", "jsonc"),
    Language("julia", "#", "jl"),
    Language("kotlin", "//", "kt kts", kin="java"),
    Language("latex", "%", "tex sty", "tex plaintex"),
    Language("lisp", ";;", "lisp el scm rkt", "common-lisp emacs-lisp scheme racket"),
    Language("lua", "--", "lua", grammar="lua", queries="lua"),
    Language("makefile", "#", "mk", "make"),
    Language("markdown", "<!--", "md markdown"),
    Language("nix", "#", "nix"),
    Language("objective-c", "//", "m mm", "objc objcpp objective-cpp", kin="cpp"),
    Language("ocaml", "(*", "ml mli"),
    Language("perl", "#", "pl pm"),
    Language("php", "//", "php", grammar="php.language_php", queries="php"),
    Language("plaintext", "#", "txt", "text"),
    Language("powershell", "#", "ps1 psm1", "ps1"),
    Language("proto", "//", "proto", "protocol-buffer protobuf proto3"),
    Language(
        "python", "#", "py pyi pyw pyx pxd", "py cython pyrex", grammar="python", queries="python"
    ),
    Language("r", "#", "r"),
    Language("restructuredtext", "..", "rst", "rst"),
    Language("ruby", "#", "rb rake", grammar="ruby", queries="ruby"),
    Language("rust", "//", "rs", grammar="rust", queries="rust"),
    Language("scala", "//", "scala sc"),
    Language(
        "shellscript", "#", "sh bash zsh", "shell sh bash zsh", grammar="bash", queries="shell"
    ),
    Language("solidity", "//", "sol"),
    Language("sql", "--", "sql", grammar="sql", queries="sql"),
    Language("svelte", "//", "svelte", islands=_SVELTE, **_TEMPLATE),
    Language("swift", "//", "swift"),
    Language("terraform", "#", "tf hcl", "hcl"),
    Language("toml", "#", "toml"),
    Language("typescript", "//", "ts mts cts", "ts", **_TS),
    Language("typescript", "//", "tsx", "typescriptreact tsx", **_TSX),
    Language("verilog", "//", "v sv", "systemverilog"),
    Language("vim", '"', "vim", "vim-script viml"),
    Language("vue", "//", "vue", islands=_VUE, **_TEMPLATE),
    Language("xml", "<!--", "xml"),
    Language("yaml", "#", "yaml yml"),
    Language("zig", "//", "zig"),
)
_BY_EXTENSION = {ext: it for it in LANGUAGES for ext in it.extensions.split()}
_BY_NAME = {name: it for it in reversed(LANGUAGES) for name in (it.name, *it.other_names.split())}
# The other names that mean only a part of their language, each with its usual spelling.
_DIALECT_NAMES = """javascriptreact typescriptreact objective-cpp scss less jsonc zsh cython
common-lisp emacs-lisp scheme racket systemverilog"""
_DIALECTS = {name: name for name in _DIALECT_NAMES.split()}
_DIALECTS |= {"jsx": "javascriptreact", "tsx": "typescriptreact", "objcpp": "objective-cpp"}
_BY_FILE_NAME = {
    "cmakelists.txt": "cmake",
    "dockerfile": "dockerfile",
    "gemfile": "ruby",
    "gnumakefile": "makefile",
    "makefile": "makefile",
    "rakefile": "ruby",
}


def language_for(path: str | PathLike[str] | None, language_id: str = "") -> Language:
    """The record for a document. The editor's id outranks the file's name, but for the dialect."""
    name = PurePath(path or "").name.lower()
    _, dot, extension = name.rpartition(".")
    by_file = _BY_NAME.get(_BY_FILE_NAME.get(name, "")) or _BY_EXTENSION.get(dot and extension)
    if by_file and canonical(language_id) in ("", by_file.name):
        return by_file
    return _BY_NAME.get(_normalised(language_id)) or Language(_normalised(language_id))


def language_of(path: str | PathLike[str]) -> str:
    """The language that a file's name implies, or "" when it implies none."""
    return language_for(path).name


def canonical(language_id: str) -> str:
    """Our name for an LSP id, a Neovim filetype or a language of The Stack.

    A name that we do not know is only normalised, so it still equals itself.
    """
    name = _normalised(language_id)
    return _BY_NAME[name].name if name in _BY_NAME else name


def covers(name: str, language_id: str) -> bool:
    """Whether a name in the settings means this id. A language covers its dialects."""
    if dialect := _DIALECTS.get(_normalised(name)):
        return dialect == _DIALECTS.get(_normalised(language_id))
    return canonical(name) == canonical(language_id)


def _normalised(language_id: str) -> str:
    # Neovim's compound filetypes, such as "yaml.ansible", name the base language first.
    return language_id.strip().lower().replace(" ", "-").partition(".")[0]


def family_of(language: str) -> str:
    """Languages that call into each other share their names."""
    return language_for(None, language).family


def line_comment(language: str) -> str:
    """What opens a comment. Languages with only block comments give the block's opening."""
    return language_for(None, language).comment
