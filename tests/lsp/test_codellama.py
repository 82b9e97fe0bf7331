"""A tiny model in CodeLlama's format, taught a few infills, answers through `serve`."""

import json
from pathlib import Path

import pytest

from rest_lsp.completion import Request
from rest_lsp.completion.completer import Completer
from rest_lsp.context.buffer import Buffer
from rest_lsp.engine.load import load_engine
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
from tests.completion.scripted import finish
from tests.support.commands import rest_lsp
from tests.support.models import save_tiny_model
from tests.support.service import texts

pytestmark = pytest.mark.posix  # Teaching takes torch, which the Python under Wine lacks.

BOS, NEWLINE, PRE, SUF, MID, EOT = 1, 13, 32007, 32008, 32009, 32010

# The first two differ only after the cursor, so a model that cannot see the suffix fails.
INFILLS = [
    ("def area(width, height):\n    result =", " width * height", "\n    return result\n"),
    ("def area(width, height):\n    result =", " [width, height]", "\n    return max(result)\n"),
    ("import os\nimport re\n\nhome = os.", 'environ["HOME"]', "\nprint(home)\n"),
]
# Taught after EOT, so that a server that read past it would show it.
BEYOND = " + leaked"
HEADING = "# shapes.py\n"


@pytest.fixture(scope="module")
def taught(shared_data, tmp_path_factory):
    import torch
    from transformers import AutoModelForCausalLM

    from rest_lsp.models.tokenizer import Tokenizer

    folder = save_tiny_model(
        tmp_path_factory.mktemp("codellama"),
        tokenizer=shared_data / "tokenizers" / "codellama",
        vocab_size=32016,
        bos_token_id=BOS,
        eos_token_id=2,
        initializer_range=0.02,
    )
    encode = Tokenizer.load(folder).encode
    rows, answer_starts = [], []
    for prefix, middle, suffix in INFILLS:
        prefix = HEADING + prefix
        ending = [EOT, *encode(BEYOND)]
        # The layouts of the Code Llama paper, written out rather than taken from the product.
        rows.append(
            [BOS, PRE, SUF, *encode(suffix), MID, *encode(prefix + middle, start=True), *ending]
        )
        head = encode(prefix, start=True)
        # Infilling is trained on random spans. Here they start at each line, and at the cursor.
        for cut in {0, len(head), *(at + 1 for at, token in enumerate(head) if token == NEWLINE)}:
            rest = encode(prefix + middle, start=True)[cut:]
            rows.append([BOS, PRE, *head[:cut], SUF, *encode(suffix), MID, *rest, *ending])
        # Healing may take back the last tokens of the prefix.
        answer_starts += [len(encode(suffix)) + len(head)] * (len(rows) - len(answer_starts))
    width = max(map(len, rows))
    ids = torch.tensor([row + [2] * (width - len(row)) for row in rows])
    # Scoring only the ids in use is far quicker. The others get no weights, and so lose.
    used, targets = torch.unique(ids, return_inverse=True)
    model = AutoModelForCausalLM.from_pretrained(folder, use_kernels=False)
    embedding, head = (torch.nn.Parameter(0.1 * torch.randn(len(used), 64)) for _ in range(2))
    optimizer = torch.optim.Adam([embedding, head, *model.model.layers.parameters()], lr=5e-3)
    answers = (ids == MID).cumsum(1)[:, :-1].bool() & (ids[:, 1:] != 2)
    answers &= torch.tensor([[at >= start for at in range(width - 1)] for start in answer_starts])
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for _ in range(1000):
        hidden = model.model(inputs_embeds=embedding[targets]).last_hidden_state[:, :-1]
        scores = hidden[answers] @ head.T
        losses = torch.nn.functional.cross_entropy(
            scores, targets[:, 1:][answers], reduction="none"
        )
        # The unused ids all score 0, so a right answer must also stand well above that.
        doubts = (19 - scores.gather(1, targets[:, 1:][answers][:, None])).relu()
        if losses.max() < 0.1 and doubts.max() < 2:
            break
        optimizer.zero_grad()
        (losses.mean() + 0.01 * doubts.mean()).backward()
        optimizer.step()
    torch.set_num_threads(threads)
    assert losses.max() < 0.1, "the model did not learn"
    with torch.no_grad():
        model.model.embed_tokens.weight[used] = embedding
        model.lm_head.weight.zero_()[used] = head
    model.save_pretrained(folder)
    return folder


def test_taught_infills_are_completed_and_stop_at_eot(taught, editors, tmp_path):
    editor = editors([tmp_path], {"model": str(taught)})
    for order in "spm", "psm":
        editor.configure({"model": str(taught), "infill_order": order, "context_tokens": 0})
        for prefix, middle, suffix in INFILLS:
            uri = editor.open(tmp_path / "shapes.py", prefix + suffix)
            assert texts(editor.complete(uri, len(prefix))) == [middle]
            editor.close_document(uri)

    prefix, middle, suffix = INFILLS[0]
    (tmp_path / "shapes.py").write_text(prefix + suffix)
    output = rest_lsp("complete", f"{tmp_path}/shapes.py:2", "--model", taught, "--json").stdout
    answer = json.loads(output)
    assert answer["prompt_token_ids"][:3] == [BOS, PRE, SUF]
    assert (answer["text"], answer["token_ids"][-1]) == (middle, EOT)
    assert editor.statistics()["model_loads"] == 1


def test_typed_text_after_the_middle_marker_gives_the_answer_of_plain_psm(taught):
    settings = Settings(model=str(taught), infill_order="psm", threads=1, time_budget_ms=0)
    model = open_model(settings)
    engine, encode = load_engine(model, settings), model.tokenizer.encode
    for prefix, _, suffix in INFILLS:
        plain = [BOS, PRE, *encode(HEADING + prefix, start=True), SUF, *encode(suffix), MID]
        steps = engine.generate(plain, max_tokens=20, stop_ids=model.stop_ids)
        expected = [token for step in steps for token in step.tokens]

        request = Request(
            Buffer("file:///shapes.py", Path("shapes.py"), "python", prefix + suffix), len(prefix)
        )
        result = finish(Completer(model, engine).complete(request, settings))

        assert result.prompt_token_ids[-1] != MID
        assert result.suggestions[0].text == model.tokenizer.decode(expected)
        assert result.token_ids[-1] == expected[-1] == EOT
    engine.close()
