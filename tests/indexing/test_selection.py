import os
import random
from pathlib import Path

import pytest

from rest_lsp.indexing.roots import find_root
from rest_lsp.indexing.selection import FileSelector, is_private
from rest_lsp.indexing.skips import content_skip_reason
from tests.support.workspaces import PRIVATE_KEY, git, write


def selected(root):
    return sorted(path for path in FileSelector(root).walk().files if "ignore" not in path)


@pytest.mark.parametrize("with_git", [True, False])
def test_root_nested_negated_and_global_rules_apply(root, user, with_git):
    if with_git:
        write(root, {".git/HEAD": ""})
    write(user, {".config/git/ignore": "*.mine\n"})
    write(root, {".gitignore": "\ufeff*.tmp\r\n!keep.tmp\r\n/top.py\r\nbuild/\r\n"})
    write(root, {"sub/.gitignore": "local.py\n!*.tmp\n!build/\n"})
    kept = ["keep.tmp", "local.py", "sub/a.tmp", "sub/build/a.py", "sub/top.py"]
    write(
        root, dict.fromkeys([*kept, "a.tmp", "top.py", "build/a.py", "sub/local.py", "a.mine"], "")
    )
    assert selected(root) == kept


@pytest.mark.posix  # Wine has no git.
def test_random_rules_select_what_git_selects(root):
    rng, names = random.Random(0), ["a", "b", "ab", "a.c", "b c", "#a", "!a", "[a]", "A1", "é"]
    globs = [*names, "*", "*", "**", "**", "a*", "*b", "?", "*.c", "[ab]", "[!a]*", "[b-a]", "*a*"]
    globs += [
        "\\#a",
        "\\!a",
        "\\[a]",
        "[[:upper:]][0-9]",
        "[",
        "a\\",
        "b\\ c",
        "a**c",
        "[]a]",
        "a ",
    ]
    git(root, "init", "-q")

    def pattern():
        body = "/".join(rng.choices(globs, k=rng.choice([1, 1, 2, 3])))
        return rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + body + rng.choice(["", "/"])

    for case in range(120):
        folders = ["", "a/", "a/b/", "ab/", "a/b/a/"]
        files = {
            f"{case}/{folder}{name}": "" for folder in folders for name in rng.sample(names, 4)
        }
        files = {path: "" for path in files if f"{path.partition('/')[2]}/" not in folders}
        for folder in rng.sample(folders, 2):
            files[f"{case}/{folder}.gitignore"] = "\n".join(pattern() for _ in range(5))
        write(root, files)
    expected = set(git(root, "ls-files", "-oz", "--exclude-standard").split("\0")[:-1])
    selector = FileSelector(root)
    selection = selector.walk()
    # Git's "?" is one byte, and ours one character.
    assert {path for path in expected ^ selection.files.keys() if "é" not in path} == set()
    assert len(selection.skipped) > 200
    for path in rng.sample(sorted(path for path in root.rglob("*") if path.is_file()), 200):
        assert (selector.exclusion(path) is None) == (selector.relative(path) in selection.files)


@pytest.mark.posix
def test_rules_of_the_repository_reach_a_subfolder_and_a_worktree(root, user):
    write(user, {".gitconfig": '[core]\n\texcludesFile = "~/my ignore"\n', "my ignore": "c.py"})
    write(root, {".gitignore": "/sub/a.py\nvendor/\n*.txt\n"})
    git(root, "init", "-q")
    git(root, "commit", "-q", "--allow-empty", "-m", "First")
    git(root, "worktree", "add", "-q", "../tree")
    write(root, {".git/info/exclude": "b.py\n"})
    for folder in ("sub", "vendor", "../tree"):
        write(root / folder, dict.fromkeys(["a.py", "b.py", "c.py", "d.txt"], ""))
    assert selected(root / "sub") == []
    assert selected(root / "../tree") == ["a.py", "d.txt"]
    assert selected(root / "vendor") == ["a.py", "b.py", "d.txt"]  # Ignored, but opened on purpose.


def test_a_pattern_of_many_stars_does_not_hang(root):
    write(root, {".gitignore": "*a" * 30 + "*b\n" + "**/" * 30 + "b", "a/" * 20 + "a" * 90: ""})
    assert len(selected(root)) == 1


@pytest.mark.posix
def test_links_are_not_followed_so_each_file_is_met_once(root, tmp_path):
    write(tmp_path, {"outside/other.py": "", "project/src/a.py": ""})
    links = {"src/cycle": "..", "broken": "absent", "out": "../outside", "twin.py": "src/a.py"}
    for name, target in (links | {"other.py": "../outside/other.py", "self": "self"}).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    (root / "settings.txt").symlink_to(".env")
    assert is_private(root / "settings.txt")
    assert selected(root) == ["src/a.py"]
    assert FileSelector(root).walk(["out/other.py", "src/cycle/src/a.py"]).files == {}
    (tmp_path / "alias").symlink_to(root)
    assert FileSelector(tmp_path / "alias").exclusion(tmp_path / "alias/src/a.py") is None


def test_every_skip_has_a_reason(root, monkeypatch):
    monkeypatch.setenv("REST_LSP_HOME", str(root / "state"))
    files = ["node_modules/a.js", "env/pyvenv.cfg", "a.min.js", "yarn.lock", "a.PNG", ".env.local"]
    write(root, dict.fromkeys([*files, "private/a.py", "state/a", "keys.py", "environment.py"], ""))
    write(root, {".rest-lsp-ignore": "private/", ".gitignore": "!private/", "big": "x\n" * 600_000})
    assert selected(root) == ["environment.py", "keys.py"]
    assert FileSelector(root).walk().skipped == {
        ".env.local": "secret",
        "a.PNG": "binary",
        "a.min.js": "minified",
        "big": "over 1 MB",
        "env/": "virtual environment",
        "node_modules/": "dependencies",
        "private/": "excluded by .rest-lsp-ignore",
        "state/": "cache",
        "yarn.lock": "generated",
    }


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (PRIVATE_KEY, "secret"),
        ('{"private_key": "' + PRIVATE_KEY.replace("\n", "\\n") + '"}', "secret"),
        ('HEADER = "-----BEGIN PRIVATE KEY-----"\n', None),
        ("// Code generated by stringer. DO NOT EDIT.\npackage a\n", "generated"),
        ('"""Helpers for generated code."""\n', None),
        ("var a=function(b){return b+1};" * 200, "minified"),
        (("A long paragraph of prose on one line. " * 20 + "\n") * 5, None),
    ],
    ids=range(7),
)
def test_contents_are_judged(text, reason):
    assert content_skip_reason(text) == reason


def test_secret_and_excluded_files_are_private_and_ignored_ones_are_not(root):
    write(root, {".rest-lsp-ignore": "legal/\n*.sql\n!schema.sql\n", ".gitignore": "scratch.py"})
    private = [".env", "a/prod.env", ".env~", "a/Server.KEY", ".ssh/config"]
    for name in [*private, "legal/deep/unsaved.md", "dump.sql"]:
        assert is_private(root / name), name
    for name in ("scratch.py", "schema.sql", "secrets.py", "env.py", ".env/../a.py"):
        assert not is_private(root / name), name


def test_a_root_that_is_itself_private_is_skipped_whole(user):
    write(user, {".rest-lsp-ignore": "work/", "work/a/b.py": "", ".ssh/config": ""})
    assert FileSelector(user / ".ssh").walk().skipped == {"./": "secret"}
    assert FileSelector(user / "work/a").walk().skipped == {"./": "excluded by .rest-lsp-ignore"}


def test_the_root_is_the_repository_and_never_the_home_folder(user):
    write(user, {".git/HEAD": "", "lone.py": "", "a/.git/HEAD": "", "a/b/package.json": ""})
    write(user, {"c/pyproject.toml": ""})
    assert find_root(user / "lone.py") is None
    assert find_root(user / "a/b/new.js") == user / "a"
    assert find_root(user / "c/src/new.py") == user / "c"


def test_a_submodule_s_own_exclude_file_is_honoured(root):
    write(root, {"lib/.git": "gitdir: ../.git/modules/lib\n", "nested/.git/info/exclude": "b.py"})
    write(root, {".git/modules/lib/info/exclude": "/a.py\n"})
    for folder in ("", "lib", "nested"):
        write(root / folder, {"a.py": "", "b.py": ""})
    assert selected(root) == ["a.py", "b.py", "lib/b.py", "nested/a.py"]


def test_build_output_is_skipped_only_beside_its_build_file(root):
    write(root, dict.fromkeys(["web/package.json", "web/dist/a.js", "stats/dist/normal.py"], ""))
    assert selected(root) == ["stats/dist/normal.py", "web/package.json"]


def test_our_own_ignore_file_takes_a_backslash_as_a_separator_too(root):
    rules = "legal\\\r\nsrc\\keys\\*.py\r\n\\#notes\r\nplan\\.md\r\n"
    files = ["legal/a.md", "src/keys/a.py", "#notes", "plan.md"]
    write(root, {".rest-lsp-ignore": rules, ".gitignore": "src\\a.py", "src/a.py": ""})
    write(root, dict.fromkeys(files, ""))
    assert selected(root) == ["src/a.py"] and all(is_private(root / name) for name in files)


def test_case_counts_only_where_the_file_system_heeds_it(root):
    write(root, {".rest-lsp-ignore": "Legal/", ".gitignore": "*.TMP", "legal/a": "", "b.tmp": ""})
    ignores_case = (root / "LEGAL").exists()
    assert selected(root) == ([] if ignores_case else ["b.tmp", "legal/a"])
    assert is_private(Path(str(root / "legal/a").swapcase())) == ignores_case
    assert (FileSelector(root).relative(Path(str(root).swapcase(), "a")) == "a") == ignores_case
    assert is_private(root / ".SSH/config")
