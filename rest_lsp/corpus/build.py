"""Builds a corpus beside the one that it replaces, and swaps them in one commit."""

import errno
import hashlib
import re
import shutil
import sqlite3
from contextlib import AbstractContextManager, closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from rest_datastore import Store
from rest_lsp.corpus.job import stored_size
from rest_lsp.corpus.library import BUILDING, REMOVED, StoredCorpus, corpus_folder, locked
from rest_lsp.corpus.recipe import Recipe, format_size
from rest_lsp.corpus.schedule import TEXT_PER_TOKEN, Schedule
from rest_lsp.corpus.shards import Cut, Cutter
from rest_lsp.corpus.sources import CorpusSource
from rest_lsp.corpus.workers import Workers
from rest_lsp.errors import UserError
from rest_lsp.indexing.credentials import RULES_VERSION
from rest_lsp.models.description import Description
from rest_lsp.models.model import Model
from rest_lsp.progress import Progress, silent


def build_corpus(
    model: Model,
    source: CorpusSource,
    recipe: Recipe,
    workers: AbstractContextManager[Workers],
    *,
    name: str = "",
    shared: Path | None = None,
    progress: Progress = silent,
) -> StoredCorpus:
    """Shards go under `shared` if it is given, for workers that cannot see the home folder."""
    folder = corpus_folder(model.tokenizer, name or _default_name(model, source))
    building = folder / BUILDING
    work = shared.absolute() / f"rest-lsp-{_digest(folder)}" if shared else building / "shards"
    with locked(folder):
        try:
            (folder / REMOVED).unlink(missing_ok=True)
            for path in (folder, building, work, work / "model"):
                path.mkdir(mode=0o700, exist_ok=True)
            Description.read(model.path).save(work / "model")
            cutter = Cutter(building / "journal", work, source.inputs, recipe, model.tokenizer)
            with closing(cutter), workers as pool:
                _require_space(folder, work, source, recipe, model, pool.width)
                schedule = Schedule(cutter, work, model, recipe.size, progress)
                last = schedule.run(pool)
            if not schedule.segments:
                shutil.rmtree(work)
                raise UserError(_why_empty(last))
            _publish(folder, schedule.segments, model, source, recipe, last)
            shutil.rmtree(work)
        except (OSError, sqlite3.OperationalError) as error:
            if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise UserError(
                f"Cannot write {folder.name}: {getattr(error, 'strerror', error)}. "
                "Free some disk space and run the same command again: it resumes."
            ) from None
        finally:
            if not any(work.glob("*.seg")):  # Nothing that is worth resuming.
                shutil.rmtree(work, ignore_errors=True)
                shutil.rmtree(building, ignore_errors=True)
                with suppress(OSError):
                    folder.rmdir()
    return StoredCorpus(folder)


def _default_name(model: Model, source: CorpusSource) -> str:
    """Two folders called `src` must not replace each other's corpus."""
    name = re.sub(r"[^A-Za-z0-9_.+-]+", "-", source.name).strip(".+-")[:64] or "corpus"
    present = StoredCorpus(corpus_folder(model.tokenizer, name)).describe().get("sources")
    return name if present in (None, source.origins) else f"{name}-{_digest(source.origins)}"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


def _require_space(
    folder: Path, work: Path, source: CorpusSource, recipe: Recipe, model: Model, workers: int
) -> None:
    text = sum(file.text_size for file in source.inputs)
    store = stored_size(text // TEXT_PER_TOKEN, model.tokenizer.size)
    store = min(store, recipe.size or store)
    # Shards wait as text, and the last segment may be written twice.
    scratch = min(text, 2 * store, (workers + 3) * recipe.segment_text)
    done = sum(path.stat().st_size for path in work.glob("*.*"))
    for place, needed in ((work, store + scratch - done), (folder, store - done)):
        if place == folder and folder.stat().st_dev != work.stat().st_dev:
            needed = store  # Segments are copied home, not linked.
        if needed > (free := shutil.disk_usage(place).free):
            raise UserError(
                f"This build needs about {format_size(needed)}, and {place} has "
                f"{format_size(free)} free. Give a smaller --size, or move REST_LSP_HOME."
            )


def _why_empty(last: Cut) -> str:
    if last.languages:
        return "The first document is larger than the whole corpus may be. Give a larger --size."
    skipped = f" (skipped: {describe_skipped(last.skipped)})" if last.skipped else ""
    return f"There is nothing to build a corpus from{skipped}. Check the sources and filters."


def describe_skipped(skipped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in sorted(skipped.items()))


def _publish(
    folder: Path,
    segments: list[Path],
    model: Model,
    source: CorpusSource,
    recipe: Recipe,
    last: Cut,
) -> None:
    store = Store(folder, model.tokenizer.fingerprint, model.tokenizer.size)
    with store.writer(replace=True) as writer:
        for segment in segments:
            writer.adopt(segment)
        writer.info = {
            "model": model.name,
            "languages": sorted(recipe.languages) or _served_languages(last.languages),
            "sources": source.origins,
            "revision": source.revision,
            "licenses": list(recipe.licenses),
            "skipped": last.skipped,
            "masking": RULES_VERSION,
            "built": datetime.now(UTC).isoformat(timespec="seconds"),
        }


def _served_languages(text: dict[str, int]) -> list[str]:
    """Each language with 1% of the text. None, which means all, if most has no language."""
    total = sum(text.values())
    if text.get("", 0) >= total / 2:
        return []
    return sorted(name for name, size in text.items() if name and size >= total / 100)
