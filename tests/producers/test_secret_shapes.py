"""Secrets of many shapes go, and the names and errors around them stay."""

import base64
import random
import string

import pytest

from condorwatch.producers.masking import excerpt

ALPHANUMERIC = string.ascii_letters + string.digits
KEY = "q7Zk2LwX9vRb4TnY8cHs3JdF"


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("Max retries exceeded with url: /f.bam?{} (Caused by Timeout)", "sv=1&sig=a%2Fb"),
        ("GET store.test/f.bam?{} failed", "code=plum"),
        ("Max retries exceeded with url: /services/{} (Caused by X)", "T01AB/B02CD/plumplum"),
        ("Max retries exceeded with url: /api/webhooks/{} (x)", "123456789012/plum-plum"),
        ("Max retries exceeded with url: /bot{}/sendMessage", f"123456789:AA{KEY}plumplum"),
        ("404 for url: https://chat.test/hooks/{}", "plumplumplumplumplum"),
        ("404 for url: https://chat.test:8443/in/{}/post", KEY),
        ("cannot reach postgresql://{}@db.test/a", "bob:a/b"),
        ("cannot reach postgresql://{}@db.test/a", "bob:12/b?c#d@e"),
        ("cannot reach redis://{}@db.test:6379/0", ":a/b"),
        ("ORA-01017: logon denied for scott/{}@db", "tiger"),
        ("jdbc:oracle:thin:scott/{}@//db.test:1521/x", "tiger"),
        ("dial bob:{}@tcp(db.test:3306)/a: refused", "plum"),
        ("login failed for bob with password {}", "plum"),
        ("login failed for bob with password {} on db", "'two words'"),
        ("near CREATE USER bob IDENTIFIED BY {}", "'plum'"),
        ("Error: fetch -u bob -p {} failed", "plum"),
        ("Error: mkdir -p out && fetch -p {} failed", "plum"),
        ("Error: docker login -u bob -p {} failed", "1234"),
        ("failed: ['fetch', '-p', {}]", "'plum'"),
        ("failed: ['fetch', '--password', {}]", "'plum'"),
        ("redis-cli -h db -a {} failed", "plum"),
        ("openssl rsa -passin pass:{} failed", "plum"),
        ("<password>{}</password> is not valid", "plum"),
        ("404 for url: https://api.test/v1/{}/latest", "9f86d081884c7d659a2feaa0c55ad015"),
        ("with url: /{}/fail (Caused by X)", "3f2b8c1e-9d4a-4e7b-a6c5-1b2d3e4f5a6b"),
        ("cannot reach https://{}@h.test/a", "bob:12/plum"),
        ("Server=db;Pwd={};Uid=bob", "{a;plum}"),
        ("connect scott/{}@db failed", "pl/um"),
        ("sqlplus -s scott/{} failed", "plum"),
        ("fetch -p{} failed", "plum42"),
        ("fetch -p {} failed", "Plum.pie"),
        ("lftp -u bob,{} ftp.test", "plum"),
        ("auth=('bob', {}) was refused", "'plum'"),
        ("Basic {} was refused", "Ym9iOnBsdW0="),
        ("password {} was refused", "plum42"),
        ("password {} rejected", "hunter"),
        ("Password {}: does not match", "Emily"),
        ("bad passphrase {} for the key", "violet anvil pudding"),
        ("wrong password: {}, giving up", "blue mango"),
        ("password for user bob: {}", "plum"),
        ("password for bob is {}", "plum"),
        ("the password was set to {}", "plum"),
        ("password [{}] rejected", "plum"),
        ("bob with pass {} could not log in", "plum"),
        ("credentials bob:{} were refused", "plum"),
        ("API key {} is invalid", "plum"),
        ("cannot reach postgresql://{}@db.test:5432/a", "bob:my dog rex"),
        ("cannot reach ftp://{}@ftp.test/a", "bob:p@ss word"),
        ("cannot reach smtp://{}@mail.test", "bob:12 plums"),
        ("curl -u 'bob:{}' h.test", "green tea"),
        ("KeyError: '{}'", KEY),
        ("401 for {}", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
        ("rejected {} at the gate", "wJq8rXUtnF3MI/K7MDzNG/bPxRfiCYk2Lw9vRb4T"),
        ("Invalid API key: {}", "3f2b8c1e-9d4a-4e7b-a6c5-1b2d3e4f5a6b"),
    ],
)
def test_only_the_secret_goes(line, secret):
    assert excerpt(line.format(secret)) == line.format("***")


@pytest.mark.parametrize(
    "line",
    [
        "mkdir -p results failed: Permission denied",
        "ssh -p 2222 ap.test: Connection refused",
        "bowtie2 -p 8 exited 1",
        "option -p requires an argument",
        "usage: fit [-p PREFIX] file",
        "tool -p /data/params.yaml: No such file or directory",
        'FATAL: password authentication failed for user "bob"',
        "Access denied for user 'bob'@'db' (using password: YES)",
        "sudo: a password is required",
        "the password was entered incorrectly",
        "Password doesn't match: password hashes differ",
        "the pool password file /etc/condor/passwords.d/POOL is not owned by root",
        "could not read Password for 'https://h.test': No such device or address",
        "/etc/passwd mounted read-only",
        "token exchange refused",
        "proxy http://squid:3128 refused, write to help@site.test",
        "pull docker://ubuntu:latest failed for glidein@wn3.test",
        "cannot fetch https://h.test:8443/a.fa on slot1_2@wn3.test",
        "cannot open /work/3f/9f86d081884c7d659a2feaa0c55ad015/.command.sh",
        f"cannot open /tmp/{KEY}/input",
        f"cannot open {KEY}.fastq.gz",
        "cat: 9f86d081884c7d659a2feaa0c55ad015: No such file or directory",
        f"[Errno 2] No such file or directory: '{KEY}'",
        "404 for url: https://h.test/9f86d081884c7d659a2feaa0c55ad015/ref.fa",
        "condor_status -pool cm.test failed with sig=11",
        "md5 mismatch: 9f86d081884c7d659a2feaa0c55ad015",
        "pull docker://ubuntu:22.04@sha256:" + "9f86d081" * 8,
        "pull library/ubuntu@sha256:" + "9f86d081" * 8,
        "root://eos.test:1094//store/3F2B8C1E-9D4A-4E7B-A6C5-1B2D3E4F5A6B.root",
        "https://h.test:8443/icons/a@2x.png not found",
        "no dataset /GluGluHToZZTo4L_M125_TuneCP5_13TeV/RunIISummer20UL18NanoAODv9-106X_v16/AODSIM",
        "no sample S2A_MSIL2A_20230101T101411_N0509_R022_T32TQM",
        "undefined symbol: _ZN3c104cuda20CUDACachingAllocator9allocatorE",
        "java.lang.ArrayIndexOutOfBoundsException: CUBLAS_STATUS_NOT_INITIALIZED",
        "no ticket for host/ap.test@EXAMPLE.ORG",
        "Error from slot1_1@n1.test: lost <10.0.0.1:9618?addrs=10.0.0.1-9618&noUDP>",
        "cannot run /home/bob/repo/.git/hooks/pre-receive-check-everything",
    ],
)
def test_names_and_errors_stay(line):
    assert excerpt(line) == line


@pytest.mark.parametrize(
    "make",
    [
        lambda chance: "".join(chance.choices(ALPHANUMERIC, k=32)),
        lambda chance: "".join(chance.choices(string.ascii_lowercase + string.digits, k=40)),
        lambda chance: base64.b64encode(chance.randbytes(30)).decode(),
        lambda chance: base64.urlsafe_b64encode(chance.randbytes(32)).decode(),
        lambda chance: chance.randbytes(20).hex(),
    ],
)
def test_random_keys_go_with_no_word_before_them(make):
    chance = random.Random(1)
    keys = [make(chance) for _ in range(1000)]
    assert sum(key in excerpt(f"Error: {key} was refused") for key in keys) <= 10
