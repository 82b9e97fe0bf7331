"""Commands delete what they name and nothing else, in generated caches."""

import hashlib
import json
import os
import random
from collections import defaultdict
from pathlib import Path

import pytest
from huggingface_hub import constants

from rest_lsp.cli.commands import corpus
from rest_lsp.cli.commands.clean import clean
from rest_lsp.cli.commands.models import remove
from rest_lsp.errors import UserError
from rest_lsp.indexing.roots import index_folder
from rest_lsp.models import downloads

pytestmark = pytest.mark.posix  # links

MAIN, OLD, TAGGED = "a" * 40, "b" * 40, "c" * 40
CONFIG = '{"architectures": ["LlamaForCausalLM"]}'
# Each tag means its files alone, whichever of the others are there.
GGUFS = {
    "m-1.5b-Q8_0.gguf": ["m-1.5b-Q8_0.gguf"],
    "m-7b-Q8_0.gguf": ["m-7b-Q8_0.gguf"],
    "mmproj-Q8_0.gguf": ["mmproj-Q8_0.gguf"],
    "q4_k_m": ["Q4_K_M/m-Q4_K_M-00001-of-00002.gguf", "Q4_K_M/m-Q4_K_M-00002-of-00002.gguf"],
    "F16": ["m-f16-00001-of-00002.gguf", "m-f16-00002-of-00002.gguf"],
    "BF16": ["m.BF16.v2.gguf"],
}


class Disk:
    """A cache, with a home folder beside it."""

    def __init__(self, root):
        self.root, self.cache = root, root / "cache"
        self.write(self.cache / "version.txt", "1")

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def link(self, path, target):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.path.relpath(target, path.parent))
        return path

    def add(self, repository, name, *, revision=MAIN, kind="blob", text=None):
        folder = self.cache / f"models--{repository.replace('/', '--')}"
        if revision != OLD:
            self.write(folder / "refs" / ("main" if revision == MAIN else "v1"), revision)
        text = text or (CONFIG if name == "config.json" else f"{repository} {name}")
        path, digest = folder / "snapshots" / revision / name, hashlib.sha1(text.encode())
        blob, outside = (
            folder / "blobs" / digest.hexdigest(),
            self.root / "home" / digest.hexdigest(),
        )
        if kind == "plain":
            return self.write(path, text)
        if kind == "link out":
            return self.link(path, self.write(outside, text))
        if not blob.exists():
            if kind == "blob links out":
                self.link(blob, self.write(outside, text))
            else:
                self.write(blob, text)
        return self.link(path, blob)

    def move_out(self, folder):
        """As one does to make room."""
        self.link(folder, folder.rename(self.root / f"moved-{folder.name}"))

    def contents(self):
        """Every file and link, with what reading it gives."""
        paths = [Path(top, it) for top, *names in os.walk(self.root) for it in names[0] + names[1]]
        return {
            path: path.read_text() if path.is_file() else None
            for path in paths
            if (path.is_symlink() or path.is_file()) and ".locks" not in path.parts
        }


@pytest.fixture
def disk(tmp_path, monkeypatch):
    made = Disk(tmp_path.resolve())
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(made.cache))
    monkeypatch.setenv("REST_LSP_HOME", str(made.root / "state"))
    return made


def fill(disk, chance):
    """Returns the files that each name means."""
    meant = defaultdict(list)
    for repository in ("o/llm", "o/llm-2", "p/llm"):

        def add(name, repository=repository, **options):
            kinds = ["blob", "blob", "link out", "blob links out"]
            return disk.add(repository, name, **{"kind": chance.choice(kinds)} | options)

        for name in ("config.json", "tokenizer.json", "model.safetensors"):
            meant[repository].append(add(name))
            for revision in (OLD, TAGGED):
                if chance.random() < 0.4:
                    add(name, revision=revision, text=chance.choice([None, f"{CONFIG} {revision}"]))
        for name in chance.sample(["onnx/config.json", "model/model.safetensors", "x.bin"], 2):
            add(name)
        add(chance.choice(["notes.json", "vocab.json", "model-tuned.safetensors"]), kind="plain")
        for tag in chance.sample(sorted(GGUFS), 4):
            revision = chance.choice([MAIN, OLD])
            meant[f"{repository}:{tag}"] = [add(name, revision=revision) for name in GGUFS[tag]]
            if chance.random() < 0.3:
                add(GGUFS[tag][0], revision=TAGGED)
    # A program that finds equal files has linked one repository's to another's.
    disk.link(disk.add("q/copy", "README").with_name("weights"), meant["p/llm"][-1].resolve())
    if chance.random() < 0.3:
        disk.move_out(disk.cache / "models--o--llm-2/blobs")
        for link in filter(Path.is_symlink, (disk.root / "moved-blobs").iterdir()):
            link.unlink()
            disk.link(link, disk.root / "home" / link.name)
    return meant


@pytest.mark.parametrize("seed", range(40))
def test_remove_takes_the_named_files_and_the_blobs_that_only_they_use(disk, seed):
    chance = random.Random(seed)
    meant, before = fill(disk, chance), disk.contents()
    names = chance.sample(sorted(meant), 3)
    files = {path for name in names for path in meant[name]}
    targets = {
        it: Path(os.path.normpath(it.parent / it.readlink())) for it in before if it.is_symlink()
    }
    used = {target for link, target in targets.items() if link not in files}
    blobs = {targets[path] for path in files if targets[path].parent.name == "blobs"} - used

    remove(names)

    assert disk.contents() == {it: text for it, text in before.items() if it not in files | blobs}


@pytest.mark.parametrize("seed", range(20))
def test_clean_takes_only_abandoned_pieces_and_indexes(disk, seed, capsys):
    chance, doomed = random.Random(seed), set()
    fill(disk, chance)
    precious = disk.write(disk.root / "home/work/thesis.tex", "years")
    for blobs in sorted(disk.cache.glob("models--*/blobs")):
        piece = disk.write(blobs / "ab.12.incomplete", "half")
        doomed |= set() if blobs.is_symlink() else {piece}
        disk.write(blobs / "cd.incomplete", "an older client resumes this")
        disk.write(blobs / "ef.34.incomplete/notes", "a folder")
        (blobs / "gh.56.incomplete").symlink_to(precious)
    for number in range(4):
        root = disk.root / f"project-{number}"
        folder = disk.root / "state" / index_folder(root)
        record = json.dumps({"version": 1, "root": str(root)})
        files = {disk.write(folder / "project.json", record), folder / "link"}
        (folder / "link").symlink_to(precious.parent)
        match chance.choice(["gone", "there", "moved"]):
            case "gone":
                doomed |= files
            case "there":
                root.mkdir()
            case "moved":
                disk.move_out(folder)
    before = disk.contents()

    clean(yes=True)

    assert disk.contents() == {it: text for it, text in before.items() if it not in doomed}
    assert "abandoned download of o/llm " in capsys.readouterr().out


def test_a_name_for_several_models_is_refused_before_anything_goes(disk):
    for names in GGUFS.values():
        for name in names:
            disk.add("o/g", name)
    before = disk.contents()
    with pytest.raises(UserError, match=r"one of: o/g:m-1.5b-Q8_0.gguf, o/g:m-7b-Q8_0.gguf\.$"):
        remove(["o/g:F16", "o/g:Q8_0"])
    assert disk.contents() == before
    tags = {model.name.partition(":")[2].lower() for model in downloads.downloaded()}
    assert tags == set(map(str.lower, GGUFS))


def test_a_repository_that_was_moved_out_is_refused(disk):
    disk.add("o/g", "m-Q8_0.gguf")
    disk.move_out(disk.cache / "models--o--g")
    before = disk.contents()
    with pytest.raises(UserError, match="behind a link"):
        remove(["o/g:Q8_0"])
    assert disk.contents() == before


@pytest.mark.parametrize("moved", ["corpora", "corpora/shelf", "corpora/shelf/mine"])
def test_a_corpus_behind_a_link_is_refused(disk, moved):
    disk.write(disk.root / "state/corpora/shelf/mine/manifest.json", "{}")
    disk.move_out(disk.root / "state" / moved)
    before = disk.contents()
    with pytest.raises(UserError, match="behind a link"):
        corpus.remove("mine")
    assert disk.contents() == before


@pytest.mark.parametrize("kind", ["blob", "plain"])  # Windows often has no links
def test_what_is_kept_is_listed(disk, kind, capsys):
    ours = [disk.add("o/llm", name, kind=kind) for name in ("config.json", "model.safetensors")]
    kept = [
        disk.add("o/llm", "onnx/model.onnx", kind=kind),
        disk.add("o/llm", "a.json", kind="plain"),
    ]
    kept.append(disk.add("o/llm", "config.json", revision=OLD, kind=kind))
    remove(["O/LLM"])
    assert sorted(capsys.readouterr().out.split()[-3:]) == sorted(map(str, kept))
    assert all(map(Path.is_file, kept)) and not any(map(os.path.lexists, ours))


def test_an_ending_process_discards_only_pieces_in_the_cache(disk):
    piece = disk.write(disk.cache / "models--o--g/blobs/ab.12.incomplete", "half")
    users = disk.write(disk.root / "home/essay.incomplete", "being indexed")
    with piece.open(), users.open():
        downloads.discard_own_pieces()
    assert users.exists() and not piece.exists()
