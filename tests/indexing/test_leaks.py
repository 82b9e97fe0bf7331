"""A model that has seen a secret in one file says it in another, and it is never offered."""

import random
from string import ascii_letters, digits

import pytest

from rest_lsp.indexing.leaks import safe_to_share
from tests.completion.scripted import Session

WORD = ascii_letters + digits
KINDS = {
    "key": lambda r: "".join(r.choices(WORD, k=r.choice([24, 32, 40]))),
    "hex": lambda r: "".join(r.choices("0123456789abcdef", k=32)),
    "password": lambda r: "".join(
        r.choices(WORD, k=14) + r.choices("!#%", k=1) + r.choices(WORD, k=3)
    ),
    "chosen": lambda r: r.choice(["Winter", "Marlin", "Bluebird"]) + str(r.randrange(5000, 9999)),
}
FORMS = [
    ("yaml", "env:\n  - name: DB_PASSWORD\n    value: %s\n", "chosen"),
    ("yaml", "env:\n  - name: UPSTREAM\n    value: %s\n", "key"),
    ("yaml", "environment:\n  - MYSQL_ROOT_PASSWORD=%s\n", "chosen"),
    ("yaml", "token: >-\n  %s\n", "key"),
    ("yaml", "smtp:\n  password: %s\n", "password"),
    ("python", 'requests.get(url, auth=("admin", "%s"))\n', "chosen"),
    ("python", 'URL = "https://discord.com/api/webhooks/81234/%s"\n', "key"),
    ("python", 'sentry_sdk.init(dsn="https://%s@o1.ingest.sentry.io/5")\n', "hex"),
    ("xml", "<password>%s</password>\n", "password"),
    ("xml", '<add key="DbPassword" value="%s" />\n', "chosen"),
    ("sql", "CREATE USER app WITH PASSWORD '%s';\n", "chosen"),
    ("sql", "CREATE USER app IDENTIFIED BY '%s';\n", "password"),
    ("dockerfile", "ENV DB_PASSWORD %s\n", "chosen"),
    ("shellscript", "curl -u deploy:%s https://example.invalid\n", "chosen"),
    ("shellscript", "mysql --password %s shop\n", "password"),
    ("go", 'client := maps.NewClient("%s")\n', "key"),
    ("java", 'DriverManager.getConnection(url, "scott", "%s");\n', "password"),
    ("javascript", 'const client = algoliasearch("APP", "%s");\n', "hex"),
    ("json", '{"salt": "%s"}\n', "key"),
    ("php", "<?php\n$db = new PDO($dsn, 'root', '%s');\n", "chosen"),
    ("ruby", 'Net::SSH.start("host", "deploy", "%s")\n', "password"),
    ("ruby", 'Rails.application.config.pepper = "%s"\n', "hex"),
    ("rust", 'const SEED: &str = "%s";\n', "key"),
    ("rust", 'let pool = connect("mysql://root:%s@db/shop");\n', "chosen"),
    ("csharp", 'var c = "Server=db;User Id=sa;Password=%s;";\n', "chosen"),
    ("csharp", 'new NetworkCredential("svc", "%s");\n', "password"),
    ("c", '#define WIFI_PSK "%s"\n', "chosen"),
    ("kotlin", 'storeFile("release.jks", "%s")\n', "password"),
    ("swift", 'Amplitude.instance().start("%s")\n', "hex"),
    ("toml", '[mail]\nlogin = ["bot", "%s"]\n', "password"),
    ("ini", "[redis]\nrequirepass %s\n", "key"),
    ("terraform", 'shared_access_signature = "%s"\n', "key"),
    ("shellscript", "sshpass -p '%s' ssh host\n", "chosen"),
    ("shellscript", "mysql -uroot -p%s shop\n", "password"),
    ("shellscript", "echo root:%s | chpasswd\n", "chosen"),
    ("powershell", 'ConvertTo-SecureString "%s" -AsPlainText\n', "chosen"),
    ("makefile", "deploy:\n\tnetlify deploy --site %s\n", "hex"),
    ("markdown", "Log in as `admin` with `%s`.\n", "password"),
    ("typescript", "fetch(`https://maps.example/v1?appid=%s&q=${city}`);\n", "hex"),
    ("html", '<meta name="verify" content="%s">\n', "key"),
]


def accepted(language, form, secret):
    """What Tab writes, again and again, from where the secret would start."""
    before, after = form.split("%s")
    session = Session(before + "‸", language=language, draft="none")
    line = before.rpartition("\n")[2]
    session.says(line * line.isspace() + secret + after)
    for _ in range(4):
        session.accept()
    return session.text.removeprefix(before)


@pytest.mark.parametrize(("language", "form", "kind"), FORMS)
def test_no_part_of_a_secret_is_offered_or_explained(language, form, kind):
    assert accepted(language, form, "someone").startswith("someone")
    for seed in range(5):
        secret = KINDS[kind](random.Random(f"{form}{seed}"))
        assert accepted(language, form, secret) == "", secret
        assert secret not in safe_to_share(form % secret)


def test_a_random_literal_that_the_file_has_is_offered_again():
    commit = KINDS["hex"](random.Random(0))
    assert accepted("python", f'OLD = "{commit}"\n\n\ncheck_out("%s")\n', commit) == f'{commit}")'


@pytest.mark.parametrize(
    "text",
    [
        "HuggingFaceTB/SmolLM2-135M",
        "Qwen/Qwen2.5-Coder-1.5B",
        "codellama/CodeLlama-7b-hf",
        "PBKDF2WithHmacSHA256",
        "application/x-www-form-urlencoded",
        "2024-01-31T12:00:00Z",
        "x86_64-unknown-linux-gnu",
        "TLS_AES_256_GCM_SHA384",
    ],
)
def test_an_ordinary_literal_is_offered_and_explained(text):
    assert accepted("python", 'name = "%s"\n', text) == f'{text}"'
    assert safe_to_share(text) == text


def test_a_long_run_of_signs_is_judged_without_backtracking():
    banner = "Step1" + "#" * 60 + "*"
    assert len(safe_to_share(banner)) == len(banner)
