import random
from string import ascii_letters, ascii_uppercase, digits

import pytest

from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.indexing.credentials import MASK, mask
from tests.support.workspaces import fake_key

HEX, WORD = "0123456789abcdef", ascii_letters + digits
FORMATS = {
    "OpenAI": ("sk-proj-", 100, WORD + "_-"),
    "Anthropic": ("sk-ant-api03-", 95, WORD + "_-"),
    "GitHub": ("ghp_", 36, WORD),
    "GitLab": ("glpat-", 20, WORD),
    "AWS": ("AKIA", 16, ascii_uppercase + "234567"),
    "Google": ("AIza", 35, WORD + "_-"),
    "Stripe": ("sk_live_", 24, WORD),
    "Hugging Face": ("hf_", 34, ascii_letters),
    "Slack": ("xoxb-1234567890-1234567890-", 24, WORD),
    "DigitalOcean": ("dop_v1_", 64, HEX),
    "JWT": ("eyJhbGciOiJIUzI1NiJ9.", 60, WORD),
}


def writes_credential(before, written, after):
    buffer = Buffer("untitled:1", None, "python", before + after)
    return buffer.would_leak(TextEdit(len(before), len(before), written))


def hidden(text):
    return MASK.ljust(len(text), "*")


@pytest.mark.parametrize("vendor", FORMATS)
def test_a_known_format_is_masked_under_any_name(vendor):
    keys = [fake_key(seed, *FORMATS[vendor]) for seed in range(300)]
    assert [key for key in keys if mask(f'é("{key}")') != f'é("{hidden(key)}")'] == []


@pytest.mark.parametrize(
    "line",
    [
        'API_KEY = "%s"',
        "const authToken: string = '%s';",
        '{"client_secret": "%s"}',
        "password: %s",
        "export DB_PASSWORD=%s",
        'headers = {"Authorization": "Bearer %s"}',
        'os.environ.get("SERVICE_TOKEN", "%s")',
        'signing_key = (\n    "%s"\n)',
        "postgres://admin:%s@db/shop",
        "https://example.invalid/v1?api_key=%s&page=2",
    ],
)
@pytest.mark.parametrize(("length", "alphabet"), [(32, HEX), (24, WORD), (40, WORD + "+")])
def test_a_random_value_of_a_telling_name_is_masked(line, length, alphabet):
    keys = [fake_key(seed, "", length, alphabet) for seed in range(100)]
    # A few random strings can be read aloud, and so pass for names.
    assert sum(mask(line % key) == line % hidden(key) for key in keys) >= 98


@pytest.mark.parametrize(
    "line",
    [
        "<password>%s</password>",
        "CREATE ROLE app WITH PASSWORD '%s';",
        "ENV DB_PASSWORD %s",
        "curl -sS -u deploy:%s $URL",
        "MYSQL_ROOT_PASSWORD=%s",
        'auth=("admin", "%s")',
        "- name: DB_PASSWORD\n  value: %s",
        "password: >-\n  %s",
        "password: %s",
    ],
)
def test_a_password_is_masked_after_each_common_lead_in(line):
    words = ["Winter8651", *(fake_key(seed, "", 12, WORD) for seed in range(100))]
    missed = [word for word in words if mask(line % word) != line % hidden(word)]
    assert words[0] not in missed and len(missed) <= 5


def test_a_short_password_with_symbols_is_masked():
    password = fake_key(0, "7!", 8)
    assert mask(f'connect(password="{password}")') == f'connect(password="{hidden(password)}")'


@pytest.mark.parametrize(
    "line",
    [
        'api_key = os.environ["OPENAI_API_KEY"]',
        'token = "sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"',
        'API_KEY = "your-api-key-goes-here-please"',
        'key = "model.layers.12.self_attn.q_proj.weight"',
        'tokenizer = load("Qwen/Qwen2.5-Coder-1.5B-Instruct")',
        "password = form.cleaned_data.get('password1')",
        'password = "${DATABASE_PASSWORD}"',
        "from hf_transfer_utilities_for_downloads import key",
        "self.key_norm = HunYuanMoEV1RMSNorm(size)",
        "HASH_KEY = 0x9E3779B97F4A7C15",
        "auth = OAuth2PasswordRequestFormStrict(scopes)",
        f'commit = "{fake_key(0, "", 40, HEX)}"',
        "postgres://user:password@localhost/shop",
        'AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-360M")',
        'SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256")',
        "'password' => 'required|min:8',",
        'bypass: "localhost:8080"',
        'password: "パスワードを入力してください"',
    ],
)
def test_names_placeholders_and_hashes_stay(line):
    assert mask(line) == line


def test_a_suggestion_may_not_write_finish_or_copy_the_mask_of_a_key():
    key = fake_key()
    assert writes_credential("OpenAI(", f'api_key="{key}"', ")")
    assert writes_credential(f'x = "{key[:-3]}', key[-3:], '"')
    assert writes_credential("token = (\n    ", f'"{key[8:]}"', "")
    assert writes_credential("OpenAI(", f'api_key="{hidden(key)}"', ")")
    assert writes_credential(f'OpenAI(api_key="{key}', '****"', ")")
    assert not writes_credential(f'OpenAI(api_key="{key}"', ", timeout=30", ")")


def test_a_buffer_masked_edit_by_edit_equals_one_masked_whole():
    rng, text, masked_texts = random.Random(0), "", 0
    pieces = ["token", " = ", "(", "\n", "\n", '"', "  ", "password:", "://a:", "@", "é", "sk-"]
    pieces += ["value: ", ">-", "PASSWORD"]
    pieces += [fake_key(seed, "", 12) for seed in range(5)]
    buffer = Buffer("untitled:1", None, "python", text)
    for _ in range(3000):
        start = rng.randint(0, len(text))
        end = min(start + rng.choice([0, 1, 5, len(text) // 4]), len(text))
        inserted = "".join(rng.choices(pieces, k=rng.randrange(6)))
        text = text[:start] + inserted + text[end:]
        buffer = buffer.edited(TextEdit(start, end, inserted))
        assert (buffer.text, buffer.masked.text) == (text, mask(text))
        masked_texts += MASK in buffer.masked.text
    assert masked_texts > 1000
