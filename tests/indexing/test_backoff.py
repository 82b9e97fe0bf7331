from rest_lsp.indexing.backoff import Backoff
from tests.support.workspaces import write


def admitted(path, times):
    """The times, in half seconds up to ten minutes, at which the changed file is looked at."""
    backoff, path = Backoff(), str(path)
    return [n for n in range(1200) if backoff.admit({path} if n in times else set(), n / 2)]


def test_a_large_file_that_changes_twice_a_second_is_read_about_once_a_minute(root):
    write(root, {"rows.csv": "1,2\n" * 200_000})
    looks = admitted(root / "rows.csv", range(1000))
    assert 10 < len(looks) < 16 and looks[-1] >= 999  # The last change is not lost.


def test_the_saves_of_a_person_never_wait(root):
    write(root, {"a.py": "x = 1\n" * 5000})
    saves = [0, 1, 2, 3, 4, *range(10, 1200, 6)]
    assert admitted(root / "a.py", saves) == saves


def test_what_may_exclude_a_file_never_waits(root):
    write(root, {".rest-lsp-ignore": "a.py\n" * 5000})
    for path in (root / ".rest-lsp-ignore", root / "removed.py", root):
        assert len(admitted(path, range(1200))) == 1200
