"""`rest-lsp config`"""

import subprocess
import tomllib

import pytest

from tests.support.commands import REST_LSP, refusal, rest_lsp

FILE = "# Mine, with a café\nmax_tokens = 64 # short\n\n# Off for prose\ndisabled_languages = []\n"


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_changes_keep_the_comments(home, encoding, line_end):
    path = home / "settings.toml"
    path.write_bytes(FILE.replace("\n", line_end).encode(encoding))
    rest_lsp("config", "set", "max-tokens", "32")
    rest_lsp("config", "set", "disabled_languages", "markdown, tex")
    expected = FILE.replace("64", "32").replace("[]", '["markdown", "tex"]')
    assert path.read_bytes().decode() == expected.replace("\n", line_end)
    assert rest_lsp("config", "get", "disabled_languages").stdout == "markdown,tex\n"


@pytest.mark.posix
def test_six_changes_at_once_are_all_kept_and_so_is_the_mode(home):
    path = home / "settings.toml"
    path.write_text("# Mine\n" * 3000)  # long enough to parse for the six to overlap
    path.chmod(0o664)
    names = ["threads", "tree_size", "max_tokens", "context_tokens", "suffix_tokens", "linger_s"]
    commands = [subprocess.Popen([*REST_LSP, "config", "set", name, "7"]) for name in names]
    assert [command.wait() for command in commands] == [0] * 6
    assert tomllib.loads(path.read_text()) == dict.fromkeys(names, 7)
    assert path.stat().st_mode & 0o777 == 0o664


def test_list_says_where_each_value_comes_from(home):
    rest_lsp("config", "set", "enabled", "off")
    listed = rest_lsp("config", "list", env={"REST_LSP_THREADS": "3"}).stdout
    rows = {line.split()[0]: line.split()[1:] for line in listed.splitlines()}
    assert rows["enabled"] == ["false", "file"] and rows["model"] == ["auto", "default"]
    assert rows["threads"] == ["3", "REST_LSP_THREADS"]


def test_output_is_utf8_whatever_the_locale():
    rest_lsp("config", "set", "model", "/模型/coder")
    printed = rest_lsp("config", "get", "model", env={"PYTHONIOENCODING": "cp1252"}).stdout
    assert "/模型/coder" in printed


def test_unset_mends_a_file_with_an_unknown_key(home):
    (home / "settings.toml").write_text("max_tokns = 3\nthreads = 2\n")
    rest_lsp("config", "unset", "max_tokns")
    rest_lsp("config", "unset", "threads")
    assert rest_lsp("config", "get", "threads").stdout == "0\n"


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (FILE, ["set", "max_tokns", "3"], "Did you mean max_tokens?"),
        (FILE, ["set", "threads", "-1"], "a whole number from 0"),
        ("model = ", ["set", "threads", "1"], "Fix or delete it"),
    ],
)
def test_a_mistake_changes_nothing(home, content, arguments, message):
    (home / "settings.toml").write_text(content, "utf-8")
    assert message in refusal("config", *arguments)
    assert (home / "settings.toml").read_text("utf-8") == content
