"""What opens and closes in each language.

This is far less than a parser knows, and so it reads half-typed code as well as finished code.
"""

from dataclasses import replace

from rest_lsp.completion.fitting.grammar import KEY, Construct, Kind, Mode

_ESCAPE = r"\\."
_TEXT = Mode(is_code=False)
_ESCAPED_TEXT = Mode(skip=_ESCAPE, is_code=False)
_LONE_PARENTHESIS = r"\)"  # as in `a)`; one that closes the innermost bracket is never skipped
_BRACKETS = tuple(Construct(Kind.BRACKET, f"\\{a}", f"\\{b}") for a, b in ("()", "[]", "{}"))

_OPERATOR_LAST = (
    r"\\|\s(?:[-+/%?|&^]|[-+*/:=!<>]?=|&&|\|\||\?\?|<<)|[\w)]\."
    r"|(?:^|\s)(?:import|from|in|is|and|or|not|as|new|if|elif|while|for|with|def|const|let)"
)
_COMMAND_GOES_ON = r"\\|&&|\|"
_HEADER = r":|=>|->|\b(?:do|then|begin|else)"
# Where a value may start, so that `/` and `<` are no operators.
_VALUE = r"(?:^|[(,=:\[!&|?{;~]|=>|\b(?:return|case|when|if|unless|and|or|not|yield|split))\s*"
_COMMAND = r"(?:^|[;&|({!`]|\b(?:then|do|else)|^\s*\S+\))\s*"
_FIRST = r"^\s*"


def _code(*constructs: Construct, skip: str = "") -> Mode:
    return Mode((*constructs, *_BRACKETS), skip, True, _OPERATOR_LAST, _HEADER)


def _terminated(*constructs: Construct) -> Mode:
    return replace(_code(*constructs), semicolons=True)


def _commands(*constructs: Construct, skip: str = _ESCAPE, header: str = "") -> Mode:
    """A language of bare words, in which a line may well end with `/`, `=` or `and`."""
    return Mode(constructs, skip, True, _COMMAND_GOES_ON, header)


def _line_comment(opener: str) -> Construct:
    return Construct(Kind.COMMENT, opener, "(?!)", _TEXT, one_line=True)


def _comment(opener: str, closer: str) -> Construct:
    return Construct(Kind.COMMENT, opener, closer, _TEXT)


def _string(opener: str, closer: str = "", *holes: Construct, skip: str = _ESCAPE) -> Construct:
    """A string that may span lines. `holes` are the ways to put code in it."""
    return Construct(Kind.STRING, opener, closer or opener, Mode(holes, skip, is_code=False))


def _short(string: Construct, after: str = "") -> Construct:
    return replace(string, one_line=True, after=after)


def _raw(opener: str, closer: str = "") -> Construct:
    return _string(opener, closer, skip="")


def _hole(opener: str, closer: str, inside: Mode | str) -> Construct:
    return Construct(Kind.BRACKET, opener, closer, inside)


def _block(opener: str, closer: str, after: str = "", inside: str | None = None) -> Construct:
    """Keywords, which are none as a member, a variable, a symbol or a key."""
    opener, closer = (rf"(?<![\w.:$@-])(?:{it})(?![\w?:]|-\w)" for it in (opener, closer))
    return Construct(Kind.BLOCK, opener, closer, inside, after)


def _here_document(opener: str) -> Construct:
    return Construct(Kind.STRING, opener, rf"^\s*{KEY}(?![\w ])", _TEXT, next_line=True)


def _regex(*holes: Construct, classes: bool = True) -> Construct:
    within = (Construct(Kind.STRING, r"\[", r"\]", _ESCAPED_TEXT),) if classes else ()
    return _short(_string(r"/(?![/*>]|\s)", "/", *holes, *within), after=_VALUE)


_HASH = _line_comment("#")
_WORD_HASH = _line_comment(r"(?<!\S)#")
_SLASH_STAR = _comment(r"/\*", r"\*/")
_C_COMMENTS = (_line_comment("//"), _SLASH_STAR)
_DOUBLE, _SINGLE = _short(_string('"')), _short(_string("'"))
# After a word, an apostrophe is prose, a prime or a digit separator.
_QUOTES = (_DOUBLE, _short(_string(r"(?:(?<!\w)|(?<=\b[LuUb]))'", "'")))
_CHARACTER = r"'(?:\\[^']{0,8}|\\'|[^\\'])'"
_TRIPLE = (_string('"""'), _string("'''"))
_TAG_NAME = r"[A-Za-z][\w.:-]*"


def _tag(name: str, head: Mode, children: Mode | str | None, indented: bool = False) -> Construct:
    # Formatters move a closer's `>` to the next line, where space would show.
    content = Construct(Kind.BLOCK, "", rf"</{KEY}\s*(?:>|$)", children, indented=indented)
    opener = rf"<({name})(?![\w.:-])"
    return Construct(Kind.TAG, opener, "/?>", head, content=content if children else None)


def _python() -> Mode:
    hole = _hole(r"\{", r"\}", _code(*_TRIPLE, _DOUBLE, _SINGLE))
    formatted = r"\b(?:[fFtT][rR]?|[rR][fFtT])"
    long, short = (
        _string(f"{formatted}({quotes})", KEY, hole, skip=r"\\[^{]|\{\{")
        for quotes in ("\"{3}|'{3}", "[\"']")
    )
    code = _code(_HASH, long, _short(short), *_TRIPLE, _DOUBLE, _SINGLE)
    return replace(code, unfinished=rf"{code.unfinished}|^\s*from \S+", offside=True)


def _javascript() -> Mode:
    hole = _hole(r"\{", r"\}", "javascript")
    type_arguments = _hole(r"(?<=\w)<", ">", _code(*_QUOTES))
    head = Mode((hole, _raw('"'), _raw("'"), type_arguments, *_C_COMMENTS), is_code=False)
    # TypeScript's casts and type parameters look like tags.
    a_type = r"(?:any|unknown|string|number)\b|[A-Z]\w*(?:,| extends | ?= |>\(|\[\])"
    tag = _tag(f"(?!{a_type}){_TAG_NAME}|(?=>)", head, "jsx", indented=True)
    _INNER["jsx"] = Mode((hole, tag), is_code=False)
    template = _string("`", "`", _hole(r"\$\{", r"\}", "javascript"))
    return _code(*_C_COMMENTS, _DOUBLE, _SINGLE, template, _regex(), replace(tag, after=_VALUE))


def _markup(name: str, *holes: Construct, html: bool = True) -> Mode:
    values = (_string(quote, quote, *holes, skip="") for quote in "\"'")
    head = Mode((*holes, *values), is_code=False)
    void = "(?i:area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)"
    special = (
        _tag(void, head, None),
        _tag("script", head, "javascript"),
        _tag("style", head, "css"),
    )
    literal = (_comment("<!--", "-->"), _raw(r"<!\[CDATA\[", r"\]\]>"), _raw(r"<\?", r"\?>"))
    tags = (*(special if html else ()), _tag(_TAG_NAME, head, name))
    return Mode((*literal, *holes, *tags), is_code=False, unfinished=f"</{_TAG_NAME}")


def _html() -> Mode:
    expression = Mode((*_QUOTES, *_BRACKETS))
    paired = "if|for|block|macro|with|unless|filter|call|comment|raw"
    # The block opens and closes just before its directives, which are then read as any other.
    block = Construct(Kind.BLOCK, rf"\{{%(?=-?\s*({paired})\b)", rf"\{{%-?\s*end{KEY}\b[^%]*%\}}")
    head = replace(_hole(block.opener, "%}", expression), content=block)
    holes = (
        head,
        _hole(rf"\{{%(?!-?\s*end(?:{paired})\b)", "%}", expression),
        _hole(r"\{\{", r"\}\}", expression),
    )
    return _markup("html", *holes, _comment(r"\{# ", r"#\}"))


def _svelte() -> Mode:
    block = Construct(Kind.BLOCK, r"\{#(\w+)", rf"\{{/{KEY}\}}")
    head = replace(_hole(block.opener, r"\}", "javascript"), content=block)
    return _markup("svelte", head, _hole(r"\{(?!/\w)", r"\}", "javascript"))


def _shell() -> Mode:
    holes = (
        _hole(r"\$\(", r"\)", "shellscript"),
        _hole(r"\$\{", r"\}", "parameter"),
        _hole("`", "`", "shellscript"),
    )
    double = _string('"', '"', *holes)
    _INNER["parameter"] = Mode((*holes, double), _ESCAPE, is_code=False)
    shell = _commands(
        _WORD_HASH,
        *holes,
        double,
        _string(r"\$'", "'"),
        _raw("'"),
        _here_document(r"(?<!<)<<-?\s*\\?(?:['\"]|\b)([A-Za-z_]\w*)['\"]?"),
        _block("if", "fi", _COMMAND),
        _block("case", "esac", _COMMAND, inside="case"),
        _block("for|while|until|select", "done", _COMMAND),
        *_BRACKETS,
        header=r"\b(?:do|then|else|in)|^\s*[^\s(]+\)",
    )
    # A keyword closes only where a command starts: not in `echo done`.
    argument = r"\b(?:echo|printf)(?: +[\w-]+)+"
    _INNER["case"] = replace(shell, skip=f"{_ESCAPE}|{argument}|{_LONE_PARENTHESIS}")
    return replace(shell, skip=f"{_ESCAPE}|{argument}")


def _make() -> Mode:
    holes = (_hole(r"\$\(", r"\)", "expansion"), _hole(r"\$\{", r"\}", "expansion"))
    _INNER["expansion"] = Mode((*holes, _BRACKETS[0]), unfinished=r"\\")
    return _commands(
        _line_comment(r"(?<![^\s@])#"),
        replace(_block("ifn?eq|ifn?def", "endif", _FIRST), flush=True),
        _block("define", "endef", r"^\s*(?:override |export )?"),
        *holes,
        _short(_string('"', '"', *holes)),
        _short(_string(r"(?<!\w)'", "'", *holes, skip="")),
        *_BRACKETS,
        skip=rf"{_ESCAPE}|\$\$|{_LONE_PARENTHESIS}",
        header=r"^(?!\.[A-Z])[^\s=][^=]*:(?![:=]*=)[^=;]*|^\s*else\b.*",
    )


def _ruby() -> Mode:
    hole = _hole(r"#\{", r"\}", "ruby")
    statement = (
        r"(?:^|[=(,;|&]|<<|\b(?:then|else|do))\s*"  # elsewhere `if` modifies and opens nothing
    )
    return _code(
        _comment("^=begin", "^=end"),
        _HASH,
        _string('(["`])', KEY, hole),
        _string("'"),
        _string(r"%[qQwWiIrx]\(|(?<![\w)])%\(", r"\)", hole, _BRACKETS[0]),
        _string(r"%[qQwWiIrx]\{|(?<![\w)])%\{", r"\}", hole, _BRACKETS[2]),
        _string(r"%[qQwWiIrx]([\[<|!/'\"])", KEY, hole),
        _here_document(r"<<(?:[-~]|(?=['\"]?[A-Z]{2}))['\"`]?(\w+)['\"`]?"),
        replace(_regex(hole, classes=False), one_line=False),
        _block(r"def(?! [\w.]+[?!]?(?:\([^)]*\))? = )|class|module|begin|case", "end"),
        _block("if|unless|while|until|for", "end", statement),
        _block("do", "end", r"^(?!\s*(?:while|until|for)\b).*"),
        skip=r"\$[^\w\s]|(?<![\w)\]])\?\\?[^\w\s](?!\w)",
    )


def _lua() -> Mode:
    return _code(
        _comment(r"--\[(=*)\[", rf"\]{KEY}\]"),
        _line_comment("--"),
        _raw(r"\[(=*)\[", rf"\]{KEY}\]"),
        _DOUBLE,
        _SINGLE,
        _block("function|if|for|while", "end"),
        _block("do", "end", r"(?:^|;)\s*"),
        _block("repeat", "until"),
    )


def _vim() -> Mode:
    command = r"(?:^|\|)[\s:]*"
    return _commands(
        replace(_line_comment('"'), after=_FIRST),
        _line_comment(r'(?<=\s)"(?= [^"]*$)'),
        _DOUBLE,
        _short(_raw(r"(?<!\w)'", "'")),
        _block("if", "en|endi|endif", command),
        _block(r"fu(?:n|nc|nction)?(?=[! ])|def", "endf(?:un?|unc|unction)?|enddef", command),
        _block("for", "endfor?", command),
        _block("while", "endw(?:hile)?", command),
        _block("try", "endtry", command),
        _block("augroup(?= (?!END|end))", "augroup (?:END|end)", command),
        *_BRACKETS,
        skip=r"^\s*(?:\w*map|\w*abbrev|syn\w*|set\w*|normal)\b.*",
        header=r"^\s*(?:else|elseif|catch|finally)\b.*",
    )


def _with_holes(language: str, opener: str = r"\$\{", closer: str = r"\}") -> Mode:
    """A language of braces whose strings may hold code."""
    hole = _hole(opener, closer, language)
    strings = (_string("(\"{3}|'{3})", KEY, hole), _short(_string('"', '"', hole)))
    return _code(*_C_COMMENTS, *strings, _short(_string(r"(?<!\w)'", "'", hole)))


_INNER: dict[str, Mode] = {}  # modes that are no language of their own
_CONDITIONAL = Construct(
    Kind.BLOCK, r"#\s*if(?:n?def)?\b", r"#\s*endif\b", after=_FIRST, flush=True
)
_C = _terminated(*_C_COMMENTS, _raw(r'\bR"(\w*)\(', rf'\){KEY}"'), *_QUOTES, _CONDITIONAL)
_BRACES = _terminated(*_C_COMMENTS, _TRIPLE[0], *_QUOTES)
_JAVASCRIPT = _javascript()
_SETTING = r"(?:^|[:=\[{,(]|(?<!\S)-)\s*"  # a quote within a bare value is only a character
_PERL_STRINGS = (_string('"'), _string("'"), _here_document(r"<<[<~]?['\"]?([A-Z_]+)['\"]?"))
_FENCE = Mode(_BRACKETS, _LONE_PARENTHESIS, is_code=False)

LANGUAGES: dict[str, Mode] = {
    **dict.fromkeys(("c", "cpp", "cuda", "objective-c"), _C),
    **dict.fromkeys(("java", "json", "proto", "solidity"), _BRACES),
    **dict.fromkeys(("javascript", "typescript"), _JAVASCRIPT),
    **dict.fromkeys(("plaintext", "restructuredtext"), _TEXT),
    **dict.fromkeys(("clojure", "lisp"), _commands(_line_comment(";"), _string('"'), *_BRACKETS)),
    **{name: _with_holes(name) for name in ("dart", "groovy", "kotlin", "scala")},
    "cmake": _commands(
        _HASH,
        _string('"'),
        _block(r"(if|foreach|while|function|macro)(?=\s*\()", f"end{KEY}", _FIRST),
        *_BRACKETS,
    ),
    "csharp": _terminated(
        *_C_COMMENTS,
        _raw('"""'),
        _raw(r'@\$?"', '"'),
        _short(_string(r'\$"', '"', _hole(r"\{", r"\}", "csharp"), skip=r"\\.|\{\{")),
        *_QUOTES,
    ),
    "css": _terminated(_SLASH_STAR, _line_comment(r"(?<![:(\w])//"), *_QUOTES),
    "dockerfile": _commands(_WORD_HASH, *_QUOTES, *_BRACKETS),
    "elixir": _code(
        _HASH,
        _string('("{3}|")', KEY, _hole(r"#\{", r"\}", "elixir")),
        _string(r"~[a-zA-Z]([/|(\[{<])", KEY),
        _QUOTES[1],
        _block("do|fn", "end"),
        skip=r"(?<!\w)\?\\?\S",
    ),
    "go": _code(*_C_COMMENTS, _raw("`"), *_QUOTES),
    "haskell": _code(_comment(r"\{-", r"-\}"), _line_comment("--"), _DOUBLE, skip=_CHARACTER),
    "html": _html(),
    "ini": _commands(_line_comment(r"(?<!\S)[#;]"), _DOUBLE, *_BRACKETS),
    "julia": _code(
        _comment("#=", "=#"),
        _HASH,
        _string('("{3}|")', KEY, _hole(r"\$\(", r"\)", "julia")),
        _block("function|macro|module|struct|while|try|let|quote|do|(?<!\\[)begin", "end"),
        _block("if|for|abstract type", "end", r"(?:^|[=;]|@[\w.]+)\s*"),
        _hole(r"\[", r"\]", _code(*_QUOTES[:1], _HASH, skip=_CHARACTER)),  # `end` is an index here
        skip=_CHARACTER,
    ),
    "latex": Mode(
        (
            _line_comment("%"),
            Construct(Kind.BLOCK, r"\\begin\{([\w*]+)\}", rf"\\end\{{{KEY}\}}"),
            _hole(r"(\$\$?)", KEY, _ESCAPED_TEXT),
            _BRACKETS[2],
        ),
        skip=r"\\\W",
        is_code=False,
    ),
    "lua": _lua(),
    "makefile": _make(),
    "markdown": Mode(
        (
            Construct(Kind.STRING, r"^\s*(`{3,}|~{3,})", rf"^\s*{KEY}\s*$", _FENCE),
            _short(_raw("(`+)", KEY)),
            _comment("<!--", "-->"),
        ),
        skip=_ESCAPE,
        is_code=False,
    ),
    "perl": _code(
        _comment(r"^=[a-z]", "^=cut"),
        _line_comment(r"(?<!\$)#"),
        *_PERL_STRINGS,
        _short(_string(r"(?<![$@%\w])(?:s|tr)/(?:\\.|[^\\/])*/", "/")),
        _short(_string(r"(?<![$@%\w])(?:m|q[qrw]?)([/|!])", KEY)),
        _regex(classes=False),
        skip=r"\$['\"]|\\.",
    ),
    "php": _code(
        *_C_COMMENTS,
        _line_comment(r"#(?!\[)"),
        *_PERL_STRINGS,
        _block(r"(if|foreach|for|while|switch)(?= ?\(.*\) ?: ?(?:\?>|$))", f"end{KEY}"),
        skip=r"\?>(?:(?!<\?).)*",
    ),
    "powershell": _code(
        _comment("<#", "#>"),
        _WORD_HASH,
        _raw(r"@([\"'])$", f"^{KEY}@"),
        _string('"', '"', _hole(r"\$\(", r"\)", "powershell"), skip="`."),
        _raw("'"),
    ),
    "python": _python(),
    "r": _code(_HASH, _string("([\"'`])", KEY)),
    "ruby": _ruby(),
    "rust": _terminated(
        *_C_COMMENTS,
        _raw(r'\bb?r(#*)"', f'"{KEY}'),
        _string('"'),
        _short(_string(r"'(?!\w+(?![\w']))", "'")),  # but not a lifetime
    ),
    "shellscript": _shell(),
    "sql": _code(
        _line_comment("--"),
        _SLASH_STAR,
        _raw("'"),
        _short(_raw('(["`])', KEY)),
        _block("(?i:case)", "(?i:end(?: case)?)"),
        skip=r"(?i:\bend\b)",  # BEGIN opens a block or a transaction, so END may stand alone
    ),
    "svelte": _svelte(),
    "swift": _with_holes("swift", r"\\\(", r"\)"),
    "terraform": _code(_HASH, _here_document(r"<<-?(\w+)"), *_with_holes("terraform").constructs),
    "toml": _commands(_HASH, _TRIPLE[0], _raw("'''"), _DOUBLE, _short(_raw("'")), *_BRACKETS),
    "vim": _vim(),
    "vue": _markup("vue", _hole(r"\{\{", r"\}\}", "javascript")),
    "xml": _markup("xml", html=False),
    "yaml": _commands(
        _WORD_HASH,
        _short(_string('"'), _SETTING),
        _short(_raw("'"), _SETTING),
        *_BRACKETS,
        skip=_LONE_PARENTHESIS,
        header=r":|: [|>][-+]?",
    ),
    "zig": _code(_line_comment(r"//|\\\\"), *_QUOTES),
}
UNKNOWN = _code(*_QUOTES, skip=_ESCAPE)


def mode_named(name: str) -> Mode:
    """A language's outermost mode. `UNKNOWN` has only the brackets and quotes that most share."""
    return LANGUAGES.get(name) or _INNER.get(name, UNKNOWN)
