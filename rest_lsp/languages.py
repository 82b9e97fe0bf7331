"""One name for each language, whatever an editor, a dataset or a file name calls it.

The names are LSP language ids. A dialect shares its language's name (TSX is "typescript"),
because the two are served by the same corpus.
"""

from os import PathLike
from pathlib import PurePath

# language: (line comment, file extensions, other names)
_LANGUAGES: dict[str, tuple[str, str, str]] = {
    "assembly": (";", "asm s", "asm nasm"),
    "bat": ("REM", "bat cmd", "batchfile dosbatch"),
    "c": ("//", "c h", ""),
    "clojure": (";;", "clj cljs cljc", ""),
    "cmake": ("#", "cmake", ""),
    "cpp": ("//", "cc cpp cxx c++ hh hpp hxx inl", "c++"),
    "csharp": ("//", "cs", "c-sharp c_sharp c# cs"),
    "css": ("//", "css scss less", "scss less"),
    "cuda": ("//", "cu cuh", "cuda-cpp"),
    "dart": ("//", "dart", ""),
    "dockerfile": ("#", "dockerfile", "docker"),
    "elixir": ("#", "ex exs", ""),
    "erlang": ("%", "erl hrl", ""),
    "fortran": ("!", "f f90 f95", ""),
    "fsharp": ("//", "fs fsx", "f-sharp f#"),
    "go": ("//", "go", "golang"),
    "groovy": ("//", "groovy gradle", ""),
    "haskell": ("--", "hs", ""),
    "html": ("<!--", "html htm", ""),
    "ini": (";", "ini cfg", "dosini"),
    "java": ("//", "java", ""),
    "javascript": ("//", "js jsx mjs cjs", "javascriptreact jsx js"),
    "json": ("//", "json jsonc", "jsonc"),
    "julia": ("#", "jl", ""),
    "kotlin": ("//", "kt kts", ""),
    "latex": ("%", "tex sty", "tex plaintex"),
    "lisp": (";;", "lisp el scm rkt", "common-lisp emacs-lisp scheme racket"),
    "lua": ("--", "lua", ""),
    "makefile": ("#", "mk", "make"),
    "markdown": ("<!--", "md markdown", ""),
    "nix": ("#", "nix", ""),
    "objective-c": ("//", "m mm", "objc objcpp objective-cpp"),
    "ocaml": ("(*", "ml mli", ""),
    "perl": ("#", "pl pm", ""),
    "php": ("//", "php", ""),
    "plaintext": ("#", "txt", "text"),
    "powershell": ("#", "ps1 psm1", "ps1"),
    "proto": ("//", "proto", "protocol-buffer protobuf proto3"),
    "python": ("#", "py pyi pyw pyx pxd", "py cython pyrex"),
    "r": ("#", "r", ""),
    "restructuredtext": ("..", "rst", "rst"),
    "ruby": ("#", "rb rake", ""),
    "rust": ("//", "rs", ""),
    "scala": ("//", "scala sc", ""),
    "shellscript": ("#", "sh bash zsh", "shell sh bash zsh"),
    "solidity": ("//", "sol", ""),
    "sql": ("--", "sql", ""),
    "svelte": ("//", "svelte", ""),
    "swift": ("//", "swift", ""),
    "terraform": ("#", "tf hcl", "hcl"),
    "toml": ("#", "toml", ""),
    "typescript": ("//", "ts tsx mts cts", "typescriptreact tsx ts"),
    "verilog": ("//", "v sv", "systemverilog"),
    "vim": ('"', "vim", "vim-script viml"),
    "vue": ("//", "vue", ""),
    "xml": ("<!--", "xml", ""),
    "yaml": ("#", "yaml yml", ""),
    "zig": ("//", "zig", ""),
}
_BY_EXTENSION = {ext: name for name, row in _LANGUAGES.items() for ext in row[1].split()}
_BY_OTHER_NAME = {other: name for name, row in _LANGUAGES.items() for other in row[2].split()}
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


def language_of(path: str | PathLike[str]) -> str:
    """The language that a file's name implies, or "" when it implies none."""
    name = PurePath(path).name.lower()
    _, dot, extension = name.rpartition(".")
    return _BY_FILE_NAME.get(name) or (_BY_EXTENSION.get(extension, "") if dot else "")


def canonical(language_id: str) -> str:
    """Our name for an LSP id, a Neovim filetype or a language of The Stack.

    A name that we do not know is only normalised, so it still equals itself.
    """
    name = _normalised(language_id)
    return _BY_OTHER_NAME.get(name, name)


def covers(name: str, language_id: str) -> bool:
    """Whether a name in the settings means this id. A language covers its dialects."""
    if dialect := _DIALECTS.get(_normalised(name)):
        return dialect == _DIALECTS.get(_normalised(language_id))
    return canonical(name) == canonical(language_id)


def _normalised(language_id: str) -> str:
    # Neovim's compound filetypes, such as "yaml.ansible", name the base language first.
    return language_id.strip().lower().replace(" ", "-").partition(".")[0]


def line_comment(language: str) -> str:
    """What opens a comment. Languages with only block comments give the block's opening."""
    return _LANGUAGES.get(canonical(language), ("#",))[0]
