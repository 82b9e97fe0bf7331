import json
import shutil

from rest_lsp.indexing.roots import index_folder, orphaned_indexes
from rest_lsp.indexing.workspace import WorkspaceIndex
from tests.support.workspaces import write


def test_only_the_index_of_a_project_that_is_gone_is_orphaned(root, index, tokenizer, home):
    assert orphaned_indexes() == []
    gone = write(root.with_name("東京"), {"a.py": "1"})
    index.update()
    WorkspaceIndex(gone, tokenizer).update()
    assert orphaned_indexes() == []
    shutil.rmtree(gone)
    assert orphaned_indexes() == [(gone, home / index_folder(gone))]


def test_an_index_with_no_sound_record_is_left_alone_until_its_next_update(root, index, home):
    index.update()
    record = home / index_folder(root) / "project.json"
    root.rmdir()
    for text in ("{", "[]", json.dumps({"version": 1, "root": str(root / "another")})):
        record.write_text(text)
        assert orphaned_indexes() == []
    record.unlink()
    assert orphaned_indexes() == []
    index.update()
    assert json.loads(record.read_text()) == {"version": 1, "root": str(root)}
    assert orphaned_indexes() == [(root, record.parent)]
