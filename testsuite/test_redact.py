"""--redact."""

import json

import matrix
import pytest
from targets import PROGRAMS, PYFRAMES, crash_report, dump, run

PYTHON = matrix.program("python-debian")
ARGUMENTS = {
    "--password": "--password",
    "hush a": "<redacted>",
    "--api-key=hush b": "--api-key=<redacted>",
    "HF_TOKEN=hush12": "HF_TOKEN=<redacted>",
    "https://ann:hush@c@example.org/x": "https://ann:<redacted>@example.org/x",
    "https://hush0123456789abcdefgh@example.org": "https://<redacted>@example.org",
    "--no-auth": "--no-auth",
    "--max-tokens": "--max-tokens",
    "64": "64",
    "ssh://git@example.org:22/a": "ssh://git@example.org:22/a",
}
COMMAND = [PYTHON, str(PROGRAMS / "keeps_secrets.py"), *ARGUMENTS]
SETTINGS = {"WANDB_API_KEY": "hush-in-environment", "LANG": "C.UTF-8"}
EXPECTED = {
    "api_token": "<redacted>",
    "pin_passcode": "<redacted>",
    "client": "<Client api_key=<redacted>, retries=3>",
    "login": "Login(user='ann', password=<redacted>)",
    "options": "<Namespace secret=<redacted>, lr=0.5>",
    "config": "{'db': {'Password': <redacted>, 'port': 5432}, b'HF_TOKEN': <redacted>, "
    "'token': None}",
    "headers": "[('Authorization', <redacted>), ('Accept', '*/*')]",
    "url": "'postgres://ann:<redacted>@db:5432/runs?sslmode=on&access_token=<redacted>&x=1'",
    "body": """'{"password": "<redacted>", "n": 1}'""",
    "request": r"'GET /\r\nCookie: <redacted>'",
    "shell": "'login --api-key <redacted> --user ann'",
    "address": "'http://[::1]:80/a@b'",
    "passed_on": "'sent <redacted>!'",
    "from_environment": "'<redacted>'",
}


def variables_of(process):
    frames = process["threads"][0]["frames"]
    return {name: text for frame in frames for name, text in frame.get("locals", {}).items()}


def assert_is_redacted(process):
    assert "hush" not in json.dumps(process)
    assert process["command"][2:][: len(ARGUMENTS)] == list(ARGUMENTS.values())
    found = variables_of(process)
    assert {name: found[name] for name in EXPECTED} == EXPECTED
    assert "b'LANG': b'C.UTF-8'" in found["environ"]


def test_dump_and_merge_hide_secrets_wherever_they_are(start):
    pid = start(*COMMAND, env=SETTINGS).ready().pid
    assert_is_redacted(dump(pid, "--locals", "--redact"))
    text = run(PYFRAMES, "dump", "--locals", "--redact", pid).stdout
    assert "hush" not in text and "271828" not in text and "api_token = <redacted>" in text

    saved = run(PYFRAMES, "dump", "--json", "--locals", pid).stdout
    assert "hush-by-name" in saved and "<redacted>" not in saved
    merged = run(PYFRAMES, "merge", "--json", "--redact", input=saved).stdout
    assert_is_redacted(json.loads(merged)["processes"][0])


def test_run_hides_secrets():
    options = ["--locals", "--redact"]
    assert_is_redacted(crash_report(*COMMAND, "abort", options=options, env=SETTINGS))


DEADLOCK = """
import os, threading
locks = {"https://ann:hush13@example.org": threading.Lock()}
for lock in locks.values():
    lock.acquire()
del lock
os.write(1, b"ready\\n")
locks[next(iter(locks))].acquire()
"""


def test_why_hides_a_secret_in_the_name_of_a_lock(start):
    pid = start(PYTHON, "-c", DEADLOCK).ready().pid
    assert "ann:hush13@" in run(PYFRAMES, "why", pid).stdout
    text = run(PYFRAMES, "why", "--redact", pid).stdout
    assert "ann:<redacted>@" in text and "hush" not in text


SECRET_NAMES = """password PGPASSWORD db_passwd userPwd DB_PASS passphrase secret client_secret
    token api_token HF_TOKEN accessToken token2 apiKey APIKey x_api_key OPENAI_KEY private_key
    AWS_ACCESS_KEY_ID api_keys credentials auth basic_auth authorization cookie""".split()
PLAIN_NAMES = """tokenizer max_tokens tokens token_ids pad_token eos_token_id token_count key keys
    sort_key primary_key keyword monkey author authority secretary passes forward_pass bypass PWD
    password_file compass""".split()


@pytest.mark.parametrize(("names", "text"), [(SECRET_NAMES, "<redacted>"), (PLAIN_NAMES, "1")])
def test_names_are_judged_by_their_words(names, text, start):
    program = f"import os\n{' = '.join(names)} = 1\nos.read(0 * os.write(1, b'ready\\n'), 1)"
    found = variables_of(dump(start(PYTHON, "-c", program).ready().pid, "--locals", "--redact"))
    assert {name: found[name] for name in names} == dict.fromkeys(names, text)
