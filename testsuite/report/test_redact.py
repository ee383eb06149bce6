"""Secrets are hidden, unless --no-redact is given."""

import base64
import json
import re

import matrix
import pytest
from targets import PROGRAMS, PYFRAMES, crash_report, dump, environment, run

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
    text = run(PYFRAMES, "dump", "--locals", pid).stdout
    assert "hush" not in text and "271828" not in text and "api_token = <redacted>" in text

    saved = run(PYFRAMES, "dump", "--json", "--locals", "--no-redact", pid).stdout
    assert "hush-by-name" in saved and "<redacted>" not in saved
    merged = run(PYFRAMES, "merge", "--json", input=saved).stdout
    assert "hush-by-name" in run(PYFRAMES, "merge", "--json", "--no-redact", input=saved).stdout
    assert_is_redacted(json.loads(merged)["processes"][0])


def test_run_hides_secrets():
    assert_is_redacted(crash_report(*COMMAND, "abort", options=["--locals"], env=SETTINGS))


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
    assert "ann:hush13@" in run(PYFRAMES, "why", "--no-redact", pid).stdout
    text = run(PYFRAMES, "why", pid).stdout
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
    found = variables_of(dump(start(PYTHON, "-c", program).ready().pid, "--locals"))
    assert {name: found[name] for name in names} == dict.fromkeys(names, text)


# Each is put together here, so that no scanner takes this file for a leak.
BODY, DASHES = "Hush4Hush5Hush6Hush7Hush8Hush9Hush0x", "-" * 5
KEY = base64.encodebytes(b"Only a test, and no key at all. " * 7).decode()
PEM = f"{DASHES}BEGIN RSA PRIVATE KEY{DASHES}\n{KEY}{DASHES}END RSA PRIVATE KEY{DASHES}\n"
SHAPES = [
    *(f"{prefix}{BODY}" for prefix in ["hf_", "sk-proj-", "ghp_", "xoxb-12-", "AIza", "glpat-"]),
    "AKIA" + "HUSH" * 4,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}-_",
]
BY_SHAPE = {
    **{f"use {shape}, please": "'use <redacted>, please'" for shape in SHAPES},
    f"a\n{SHAPES[0]}": r"'a\n<redacted>'",
    PEM: r"'<redacted>\n'",
    tuple(PEM.split("\n")): "('<redacted>', '')",
    PEM.replace(KEY, KEY * 50): "'<redacted>'...",
    f"https://b.example/a?X-Amz-Expires=6&X-Amz-Signature=0{BODY}&n=1": (
        "'https://b.example/a?X-Amz-Expires=6&X-Amz-Signature=<redacted>&n=1'"
    ),
    f"https://b.example/a?sig=1{BODY}%3D": "'https://b.example/a?sig=<redacted>'",
}
LOOK_ALIKES = [
    "hf_hub_download_with_a_long_name",
    "sk-learn-compatible-estimator-v2",
    f"task-{BODY}",
    "ASIA_PACIFIC_REGION_NORTH_EAST",
    PEM.replace("RSA PRIVATE KEY", "CERTIFICATE"),
    PEM.split("\n")[0],
    "signature=(int, int)",
    "d41d8cd98f00b204e9800998ecf8427ed41d8cd9",
    "in load at credentials.py:12 waits",
    "SecretStore::open failed",
    "a.c:3: read_token: Assertion `token == 3' failed",
]


def test_secrets_are_known_by_their_shapes_and_their_look_alikes_stay(start, tmp_path):
    wanted = BY_SHAPE | {text: repr(text) for text in LOOK_ALIKES}
    lines = [f"v{number} = {value!r}" for number, value in enumerate(wanted)]
    program = tmp_path / "shapes.py"
    program.write_text("\n".join([*lines, "import os", "os.read(0 * os.write(1, b'\\n'), 1)"]))
    pid = start(PYTHON, program).ready().pid
    saved = run(PYFRAMES, "dump", "--json", "--locals", "--no-redact", pid).stdout
    (merged,) = json.loads(run(PYFRAMES, "merge", "--json", input=saved).stdout)["processes"]
    for process in dump(pid, "--locals"), merged:
        found = variables_of(process)
        assert [found[f"v{number}"] for number in range(len(wanted))] == list(wanted.values())


SOURCE_LINES = {
    'go(password="hush a", user="ann")': 'go(password="<redacted>", user="ann")',
    "go('''plain''', {'api_key': b'hush'})": "go('''plain''', {'api_key': b'<redacted>'})",
    'go(dict().get("HF_TOKEN", "hush"))': 'go(dict().get("HF_TOKEN", "<redacted>"))',
    'go("--password", "hush", "x")': 'go("--password", "<redacted>", "x")',
    f'go("{SHAPES[0]}")  # token: hush': 'go("<redacted>")  # token: <redacted>',
    'go("postgres://ann:hush@db")': 'go("postgres://ann:<redacted>@db")',
    f'go(n="{"x" * 160}", secret="hush{"y" * 99}")': f'go(n="{"x" * 160}", secret="<redacted>...',
    'go(token=str(1), name="token", tokenizer="gpt2")': None,
    "secret = go(1)  # the token is next": None,
}


def test_a_source_line_stays_with_only_its_secret_hidden(start, tmp_path):
    functions = "".join(f"def f{n}():\n    {line}\n" for n, line in enumerate(SOURCE_LINES))
    program = tmp_path / "lines.py"
    program.write_text(
        f"import os\n{functions}calls = [v for k, v in globals().items() if k[0] == 'f']\n"
        "def go(*_, **__):\n"
        "    calls.pop()() if calls else os.read(0 * os.write(1, b'\\n'), 1)\n"
        "go()\n"
    )
    text = run(PYFRAMES, "dump", start(PYTHON, program).ready().pid).stdout
    shown = re.findall(r"python f\d+ at .*\n +\| (.*)", text)
    assert shown == [hidden or line for line, hidden in SOURCE_LINES.items()]


def test_a_secret_in_a_name_like_asyncios_own_is_hidden(start):
    code = "import asyncio, os\nasync def main():\n"
    code += " asyncio.current_task().set_name('Task-' + os.environ['DB_PASSWORD'])\n"
    code += " print(flush=True)\n await asyncio.sleep(3600)\nasyncio.run(main())"
    pid = start(PYTHON, "-c", code, env=environment(DB_PASSWORD="918273645546372819")).ready().pid
    assert [task["name"] for task in dump(pid, "--tasks")["tasks"]] == ["Task-<redacted>"]
