import pytest

from condorwatch.producers.masking import MAX_EXCERPT, excerpt

SECRET = "s3cr3tV4lue9xQ"


@pytest.mark.parametrize(
    "template",
    [
        "Authorization: Bearer {}",
        "-H 'Authorization: Basic {}'",
        "sent bearer {} to the origin",
        "bad token eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJhIn0.{}",
        "https://ann:{}@h.test/a",
        "postgresql://ann:p@{}@db.test/a",
        "https://h.test/a?X-Amz-Signature={}&x=1 failed",
        "root://h.test//a?authz=Bearer%20{}",
        "PASSWORD={}",
        "db_password = '{} and more'",
        "password: {}",
        '{{"api_key": "{}"}}',
        "AWS_SECRET_ACCESS_KEY={}",
        "WANDB_API_KEY: {}",
        "X-Auth-Token: {}",
        "invalid token {}",
        "tool --password {} failed",
        "tool --token={}",
        "curl -u ann:{} h.test",
        "mysql -u ann -p{} db",
        "claim <10.0.0.1:9618?sock=startd>#1700000000#12#[Encryption=YES;]{}",
        "ghp_{}abcdefghijklmnop",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "Failed to execute '/a' with arguments -x {}: (errno=2: 'No such file')",
        "Failed to execute '/a' with arguments a: (errno=1) {}: (errno=2: 'No such file')",
        "Command '['tool', '{}']' returned non-zero exit status 1.",
        "a.sh: line 3: 12 Segmentation fault      (core dumped) tool {}",
        "a.sh: line 3: 12 Killed                  tool {}",
        "Environment = A={}",
        "x" * 290 + " password={} " + "y" * 900,
        "token=a " * 500 + "token={}",
    ],
)
def test_secrets_are_masked(template):
    assert SECRET[:6] not in excerpt(template.format(SECRET))
    assert SECRET[-6:] not in excerpt(template.format(SECRET))


@pytest.mark.parametrize(
    "text",
    [
        "the token has expired",
        "Job credentials are not available",
        "Error with credential: The proxy credential: /tmp/x509up_u1000",
        "cat: /data/tokens/part-0001.txt: No such file or directory",
        "KeyError: 'sample_17'",
        "failed to send file(s) to <10.0.0.1:9618>",
        "( URL file = https://h.test/ref/a.fa )",
        "données/図.csv",
    ],
)
def test_ordinary_text_is_kept(text):
    assert excerpt(text) == text


def test_an_excerpt_is_one_short_harmless_line():
    line = excerpt("why\x1b[2J\n" + "x" * 10**6 + "\udc80")
    assert line.startswith("why\\x1b[2J x")
    assert len(line) <= MAX_EXCERPT


def test_the_error_after_masked_arguments_is_kept():
    reason = "Failed to execute '/a' with arguments b c: (errno=2: 'No such file')"
    assert excerpt(reason) == reason.replace("b c", "***")
