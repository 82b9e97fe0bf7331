"""Small project folders for the indexing tests."""

import random
import subprocess
import time
from string import ascii_letters, digits

import numpy as np

from rest_datastore.segment import token_type

PRIVATE_KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "MadeUp00" * 8 + "\n"


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def git(root, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=root, text=True)


def indexed_texts(index):
    """What the store itself holds, decoded."""
    documents = {key: tokens for key, tokens, _ in index.snapshot().documents()}
    return {path: index.tokenizer.decode(documents.get(path, [])) for path in index.paths()}


def text_on_disk(folder, tokenizer):
    """Every file below, read both as text and as tokens, so deleted documents are in it too."""
    kind, found = token_type(tokenizer.size), []
    for data in (file.read_bytes() for file in folder.rglob("*") if file.is_file()):
        tokens = np.frombuffer(data, kind, len(data) // kind.itemsize)
        found += data, tokenizer.to_bytes(tokens[tokens < tokenizer.size].tolist())
    return b"\n".join(found).decode(errors="replace")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def fake_key(seed=0, prefix="sk-proj-", length=40, alphabet=ascii_letters + digits):
    """Made at run time, so that the repository holds nothing that a scanner would report."""
    return prefix + "".join(random.Random(seed).choices(alphabet, k=length))
