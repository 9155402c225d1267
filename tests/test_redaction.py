"""What redaction hides, what it leaves alone, and cutting text before it."""

import pwd
import socket
import time
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest

import envdoctor
from envdoctor.model import codec
from envdoctor.model.job import Job
from envdoctor.model.report import Finding, Report
from envdoctor.model.secrets import shorten
from envdoctor.model.steps import Step
from envdoctor.report.names import Identity, Redactor
from envdoctor.report.redaction import redacted
from envdoctor.report.render import brief, markdown, text

from .support import command
from .support.reports import SAVED, with_text

ALICE = Identity(frozenset({"alice"}), frozenset({"/home/alice"}), frozenset({"gpu17", "gpu17.hpc.example.org"}))
RANDOM = "qZ7vXk2RmT9wLp4sJd8NcY3hBf6GxA5eUw"

#: The secret is between the braces.
SECRETS = [
    *(f"{name}{{zq7Xk2RmT9wLp4sJd8}}" for name in ("--wandb-key ", "WANDB_KEY=", "DB_PASS=", "MYSQL_PWD=", "pwd=")),
    "AWS_SECRET_ACCESS_KEY {zq7Xk2RmT9wLp4sJd8}",
    "https://{u:pw/123}@host",
    "https://{u:123/Zq}@pypi.example.org/simple",
    "https://{me@example.org:Zq/x+y}@pypi.example.org/simple",
    "git+https://{bot:Z@q/#?x}@git.example.org/a.git@v1",
    "redis://{:Zq7}@cache:6379/0",
    "https://{Zq7vXk2R}@github.com/a/b",
    "hf login --token {Zq7} --add-to-git-credential",
    "twine upload --password {Zq,7&v'x} dist",
    "--hf-token={Zq7}",
    "--wandb_api_key {Zq7vXk}",
    "--password '{Zq 7v Xk}' -v",
    "Command '['tool', '--token', '{Zq7}']' returned 1",
    '"Authorization": "token {Zq7}"',
    "Proxy-Authorization: Basic {Zq7=}",
    "headers['Authorization'] = 'Bearer {Zq7}'",
    r"\"authorization\": \"token {Zq7}\"",
    "Authorization: {Zq7vXk2RmT9wLp}",
    "PRIVATE-TOKEN: {Zq7vXk}",
    "X-Api-Key: {Zq7}",
    "Cookie: {session=Zq7; id=Xk2}",
    '"password": "{Zq 7v}", "n": 1',
    r"\"password\": \"{Zq 7v}\"",
    "os.environ['HF_TOKEN'] = '{Zq7}'",
    "connect(password={Zq7}, port=1)",
    "login(token=fetch(password='{Zq7}'))",
    "PGPASSWORD={Zq7} psql",
    "AWS_SECRET_ACCESS_KEY={Zq/7v+Xk}",
    "API_TOKEN_PROD={Zq7}",
    "https://x.example/a?access_token={Zq7}&v=1",
    "https://x.example/a?v=1&sig={Zq%2F7}",
    "curl -u bot:{Zq7} https://x.example",
    "machine x.example login bot password {Zq7}",
    "https://conda.example/t/{zq-0123abcd-0123-4567-89ab}/channel",
    "-----BEGIN RSA PRIVATE KEY-----\n{Zq7vXk2RmT9wLp4s\nJd8NcY3hBf6GxA5e\n}-----END RSA PRIVATE KEY-----",
    *(f"got {{{prefix}{RANDOM}}} back" for prefix in ("hf_", "ghp_", "github_pat_", "glpat-", "sk-", "sk-proj-a_")),
    "got {hf_" + RANDOM[:18] + "} back",
    "got {AKIAZQ7VXK2RMT9WLP4S} back",
    "got {eyJZq7vXk2Rm.T9wLp4sJd8.NcY3hBf6} back",
]
#: As are other people's names, and what stands for them.
NAMES = [
    *((f"{folder}/{{Zqbob}}/env", "SOMEONE") for folder in ("/home/users", "/nfs/home", "-L/home", "-isystem/home", "/gpfs/fs1/home2", "/home1/01234", "/cluster/users", "/u", "/Users", "C:/Users", "file:///home", "build/temp.linux-x86_64-3.8/home", "-Wl,-rpath,/home")),
    *((f"{folder}/{{zqbob}}/env", "SOMEONE") for folder in ("/global/homes/z", "/home/group/z", "/home/grad/2021", "/ihome", "/home-nfs", "/userhome", "/people", "/home/research/students/phd/z")),
    ("/scratch/{zqbob}/.conda/envs/gnn", "SOMEONE"),
    ("/afs/example.org/user/z/{zqbob}", "SOMEONE"),
    ("/home/{zqbob}/a/anaconda/bin", "SOMEONE"),
    (r"C:\Users\{Zq Bob}\env", "SOMEONE"),
    ("cannot enter /home/{zq.bob}.", "SOMEONE"),
    ("see ~{zqbob}/env", "SOMEONE"),
    ("git+ssh://{zqbob}@example.org/a.git", "SOMEONE"),
    ("-L{/home/alice}/lib", "~"),
    ("/nfs/home/{alice}/lib", "$USER"),
    ("/home/users/{alice}/lib", "$USER"),
    ("('{10.77.2.3}', 29500)", "<host>"),
    ("connect to ({zq-node}, 29500)", "<host>"),
    ("on {gpu17.hpc.example.org} today", "<host>"),
]  # fmt: skip


def parts(case):
    before, _, rest = case.partition("{")
    private, _, after = rest.partition("}")
    return before, private, after


CASES = [(case, "***") for case in SECRETS] + NAMES


@pytest.mark.parametrize(("case", "stand_in"), CASES)
def test_what_is_private_is_hidden_and_nothing_around_it(case, stand_in):
    before, private, after = parts(case)
    assert Redactor(ALICE)(before + private + after) == before + stand_in + after
    assert Redactor(ALICE)(before + stand_in + after) == before + stand_in + after


@pytest.mark.parametrize("padding", ["a few words ", "x" * 150 + "/" + "y" * 150 + ","])
@pytest.mark.parametrize(("case", "stand_in"), CASES)
def test_no_cut_leaves_a_part_that_redaction_misses(case, stand_in, padding):
    before, private, after = parts(case)
    redact, whole = Redactor(ALICE), padding + before + private + after + " and more"
    for limit in range(len(padding), len(whole)):
        cut = shorten(whole, limit)
        assert whole.startswith(cut) and len(cut) <= limit
        assert redact(whole).startswith(redact(cut).removesuffix("***")), cut


def test_shorten_hides_nothing_and_gives_up_little():
    assert shorten("password=Zq7", 12) == "password=Zq7"
    assert shorten("password=Zq7 and more", 15) == "password=Zq7"
    symbol = "undefined symbol: _Z" + "N5torch3jit" * 60
    assert shorten(symbol, 300) == symbol[:300]


@pytest.mark.parametrize(
    "innocent",
    [
        "/opt/envs/hf_transformers_finetune/bin/python",
        "/opt/envs/sk-learn-experiments-2024/bin/python",
        "/opt/envs/hf_LlamaForCausalLM_v2/bin/python",
        "/opt/envs/hf_py310_cu118_torch21_a100/bin/python",
        "/srv/pypi-mirror-internal-cache ghs_segmentation_baseline task-specific-finetuning-v2",
        "hf_hub_download_with_retries(repo)",
        "tokenizer=bert-base-uncased max_tokens=100000 pad_token_id=50256 token_type_ids: tensor([0])",
        "eos_token='</s>' pad_token=[PAD]",
        "use_auth_token=True, token=None, password=''",
        "hf_hub_download(repo, token=token, password=args.password)",
        "token = get_token()",
        "def f(token: torch.Tensor, password: bytes): token = tokens[-1]",
        "connect(key_password=key_password, token=-1)",
        "if token == expected_value:",
        "error: expected ';' before '}' token",
        "unexpected token: newline",
        "pass --token to log in, or --password --stdin",
        "--tokenizer gpt2 --max-tokens 512 --token-file /etc/t HF_TOKEN_PATH=/etc/t HF_TOKEN=$HF_TOKEN",
        "Authorization: required. Basic block_size_configuration failed",
        "git+https://github.com/a/b.git@v1.2 https://git.example.org:8443/a/b@main http://gitlab:8080/a.git@v1",
        "https://example.org/docs?design=flat&author=smith&monkey=1",
        "https://example.org/home/index https://api.github.com/users/octocat",
        "/env/lib/python3.11/site-packages/app/home/views/x.py /data/users/train.csv",
        "/run/user/1000/bus /usr/local/cuda_home/bin /home/conda/feedstock_root/x.cpp",
        "/data/detector/.conda/bin/python /opt/apps/.cache/x /opt/homebrew/bin",
        "docker run -u 1000:1000 image",
        "cuDNN 9.1.0.70, 12.4 and listening on 0.0.0.0:29500",
    ],
)
def test_innocent_text_is_left_alone(innocent):
    assert Redactor(ALICE)(innocent) == innocent


@pytest.mark.parametrize(
    "unit", ["A", " ", "://", "://a:", "@a.", "token=", "token=a(", "token", "--a-", "password='\\", "/home/", "/u", "hf_", "eyJ", "?a", "1.", "alice/", "gpu17.", "GPU-aaaa-", ")", "Basic ", "authorization:", "'"]
)  # fmt: skip
def test_a_long_repeat_does_not_stall_redaction(unit):
    """The limit is far above a linear search and far below a quadratic one, and is in CPU time."""
    line = "  https://u:" + unit * (100_000 // len(unit))
    started = time.process_time()
    redacted(Report(verdict="fail", findings=(Finding("x", "error", "gpu", line, fix=line[:20_000]),)), who=ALICE)
    assert time.process_time() - started < 10


@pytest.mark.parametrize(
    ("private", "public"),
    [
        ('File "/home/alice/env/lib/x.py", line 3', 'File "~/env/lib/x.py", line 3'),
        ("/scratch/alice/env:/home/bob/lib", "/scratch/$USER/env:/home/SOMEONE/lib"),
        ("/tmp/pip-alice-build /data/alice_env", "/tmp/pip-${USER}-build /data/${USER}_env"),
        ("/mnt/c/Users/Alice Smith/x /scratch/Alice", "/mnt/c/Users/SOMEONE/x /scratch/$USER"),
        (
            "connect to (gpu01, 23456), peer [10.1.2.3]:5555, cuDNN 9.1.0.70",
            "connect to (<host>, 23456), peer [<host>]:5555, cuDNN 9.1.0.70",
        ),
        ("git+ssh://git@example.org/a.git", "git+ssh://git@example.org/a.git"),
        ("/home/alice2/x", "/home/SOMEONE/x"),
        ("alice@gpu17.hpc.example.org:22 and gpu17, not gpu170", "$USER@<host>:22 and <host>, not gpu170"),
        ("git+https://bot:p@ss@git.example.org/a.git", "git+https://***@git.example.org/a.git"),
        ("https://x.example/a.whl?X-Amz-Signature=abc&v=1", "https://x.example/a.whl?X-Amz-Signature=***&v=1"),
        ("HF_TOKEN=abcdef123456 ghp_" + "a" * 30, "HF_TOKEN=*** ***"),
        ("GPU-8932f937-d72c-4106-c12f-20bd9faed9f6,GPU-8932f937,MIG-c7384736-a75d", "GPU-<uuid>,GPU-<uuid>,MIG-<uuid>"),
    ],
)
def test_redaction(private, public):
    assert Redactor(ALICE)(private) == public
    assert Redactor(ALICE)(public) == public


@pytest.mark.parametrize("name", ["torch", "a", "root", "cuda", "scatter"])
def test_an_ordinary_word_for_a_name_garbles_nothing(name):
    who = Identity(frozenset({name}), frozenset({f"/home/{name}"}), frozenset({name}))
    report = envdoctor.load(SAVED)
    assert redacted(report, who=who) == report
    assert (
        Redactor(who)(f"/scratch/{name}/lib/python3.9/site-packages/{name}/x.py")
        == f"/scratch/$USER/lib/python3.9/site-packages/{name}/x.py"
    )


@pytest.mark.parametrize(
    ("text", "private"),
    [
        *((text, "alice") for text in ("/scratch/alice2/x", "/data/alice01", "%2Fhome%2Falice%2Fx")),
        ("/home/AD/jack/x", "jack"),
        *((text, "gpu17") for text in ("gpu17-ib0", "slurm-gpu17.out", "/tmp/gpu17_cache")),
        ("tcp://gpu18.hpc.example.org:29500", "gpu18"),
    ],
)
def test_a_name_is_hidden_in_its_other_spellings(text, private):
    redact = Redactor(ALICE)
    assert private not in redact(text)
    innocent = "PWD=/srv/x tcp://localhost:29500 gpu170 malice"
    assert redact(innocent) == innocent


def test_a_short_name_is_hidden_inside_a_folders_name():
    redact = Redactor(ALICE._replace(users=frozenset({"bob"})))
    assert redact("/scratch/bob_envs/bobcat/env_bob") == "/scratch/${USER}_envs/bobcat/env_${USER}"


def test_the_owner_of_a_home_folder_is_hidden_in_other_paths_too():
    report = Report(
        verdict="fail", headline="/scratch/carol/env, carol@login", steps=(Step("x", "error", 0, "/home/carol"),)
    )
    assert redacted(report, who=ALICE).headline == "/scratch/SOMEONE/env, SOMEONE@login"
    assert redacted(replace(report, steps=()), who=ALICE).headline == report.headline


@pytest.mark.parametrize(
    ("private", "public"),
    [
        ("/home/smith/k/kim/gnn/train.py", "/home/SOMEONE/k/SOMEONE/gnn/train.py"),
        ("/home/smithlab/kim/gnn/train.py", "/home/SOMEONE/SOMEONE/gnn/train.py"),
        ("/users/pi-smith/students/kim/gnn", "/users/SOMEONE/students/SOMEONE/gnn"),
        ("/home/ad.example.edu/kim/gnn", "/home/SOMEONE/SOMEONE/gnn"),
        ("/home1/10234/kim/gnn", "/home1/SOMEONE/SOMEONE/gnn"),
        ("/ihome/smith/kim/.local/lib", "/ihome/SOMEONE/SOMEONE/.local/lib"),
        ("/home/cs/smith/kim/miniconda3/envs/gnn", "/home/SOMEONE/SOMEONE/SOMEONE/miniconda3/envs/gnn"),
        (r"\\files\home\staff\kim\gnn", r"\\files\home\staff\SOMEONE\gnn"),
        ("/home/kim/gnn/tools/train.py", "/home/SOMEONE/gnn/tools/train.py"),
        ("/home/smithlab/will/x /scratch/mark/.cache/x", "/home/SOMEONE/SOMEONE/x /scratch/SOMEONE/.cache/x"),
        ("/home/alice/gnn/.cache/x /scratch/alice/gnn/.conda/x", "~/gnn/.cache/x /scratch/$USER/gnn/.conda/x"),
        ("/nfs/home/alice/gnn/miniconda3/bin", "/nfs/home/$USER/gnn/miniconda3/bin"),
    ],
)
def test_a_home_is_found_at_any_depth_and_what_is_in_it_stays(private, public):
    for headline in (private, public):
        assert redacted(Report(verdict="fail", headline=headline), who=ALICE).headline == public


def test_a_home_beside_the_users_is_known_by_its_account(monkeypatch):
    accounts = {"kim": SimpleNamespace(pw_dir="/gpfs/vision/kim")}
    monkeypatch.setattr(pwd, "getpwnam", accounts.__getitem__)
    redact = Redactor(ALICE._replace(homes=frozenset({"/gpfs/graphs/alice"})))
    assert redact("/gpfs/vision/kim/env /gpfs/vision/kitti/a") == "/gpfs/vision/SOMEONE/env /gpfs/vision/kitti/a"


def test_a_colour_code_does_not_shield_a_name():
    report = redacted(with_text("by \x1b[1malice\x1b[0m, --token \x1b[1mZq7"), who=ALICE)
    assert "alice" not in text.render(report) and "Zq7" not in text.render(report)


@pytest.mark.parametrize(("user", "job_id"), [("alice", "alice-run"), ("alice", "expAlice2"), ("bob", "exp_bob7")])
def test_a_name_in_the_job_id_is_hidden(user, job_id):
    job = Job("torchrun", job_id, "n1")
    report = with_text("x")
    report = replace(report, facts=replace(report.facts, job=job))
    report = redacted(report, keep_node=True, who=ALICE._replace(users=frozenset({user})))
    assert user not in (markdown.render(report) + brief.whole_job(report, job)).lower()


def test_a_field_that_redaction_does_not_know_is_private():
    @dataclass(frozen=True)
    class Need:
        kind: Literal["alice"]
        id: str
        name: str
        value: str
        command: tuple[str, ...]

    @dataclass(frozen=True)
    class NewFinding(Finding):
        needs: tuple[Need, ...] = ()

    need = Need("alice", "/home/alice/x", "HF_TOKEN", "Zq7", ("/home/alice/python", "--token", "Zq7", "-v"))
    report = Report(verdict="fail", findings=(NewFinding("x", "error", "gpu", "s", needs=(need,)),))
    hidden = Need("alice", "~/x", "HF_TOKEN", "***", ("~/python", "--token", "***", "-v"))
    assert redacted(report, who=ALICE).findings[0].needs == (hidden,)


def test_our_own_words_stay_unless_they_hold_a_path():
    who = Identity(frozenset({"lost"}), frozenset({"/home/lost"}), frozenset({"fail"}))
    steps = (Step("import /home/lost/probe.py", "error"),)
    report = redacted(Report(verdict="fail", findings=(Finding("gpu-lost", "error", "gpu", ""),), steps=steps), who=who)
    assert (report.verdict, report.findings[0].id, report.steps[0].name) == ("fail", "gpu-lost", "import ~/probe.py")
    assert "/home/lost" not in codec.dumps(report)


def test_a_real_run_leaks_nothing_in_any_form(user_env, machine, tmp_path):
    host = socket.gethostname()
    user_env.add_torch(
        init=f"raise OSError('zoltan@{host}: https://z:hunter2@x.example GPU-a0c1c2c3-c4c5 in {tmp_path}/x')"
    )
    variables = machine(
        "tenant=900",
        HOME=tmp_path,
        USER="zoltan",
        HF_TOKEN="hunter2",
        SLURM_JOB_ID=7,
        SLURMD_NODENAME="gpu17.example.org",
    )
    done = command.run(
        "check",
        "--python",
        user_env.python,
        "-o",
        "r.json",
        "-o",
        "r.md",
        "-o",
        "r.txt",
        "--format",
        "text",
        env=variables,
    )
    for form in (done.stdout, *(Path(f"r.{suffix}").read_text() for suffix in ("json", "md", "txt"))):
        assert "~/env/bin/python" in form
        assert not [
            secret
            for secret in ("zoltan", "hunter2", str(tmp_path), "a0c1c2c3", f"@{host}", "example.org")
            if secret in form
        ]
        assert ("gpu17" in form) == form.startswith("{"), "only JSON from a job keeps the node's name"
    private = command.run("check", "--python", user_env.python, "--no-redact", "--format", "json", env=variables).stdout
    assert str(tmp_path) in private and "a0c1c2c3c4c5" not in private
