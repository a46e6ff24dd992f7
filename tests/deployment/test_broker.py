"""A ring goes to the broker in our settings, and to no other."""

import subprocess

import pytest

from reinforced import queue
from reinforced.settings import Settings
from tests.processes import free_port
from tests.servers import Redis, find_program


def is_rung(server, url):
    server.flush()
    with queue.celery_app(Settings(broker_url=url)) as app:
        queue.ring(app, "cpu")
    with server.client() as client:
        return client.llen("cpu") == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CELERY_BROKER_URL", "memory://"),
        ("CELERY_BROKER_WRITE_URL", "memory://"),
        ("CELERY_CONFIG_MODULE", "another_project.config"),
        ("CELERY_LOADER", "another_project.Loader"),
        ("DJANGO_SETTINGS_MODULE", "another_project.settings"),
    ],
)
def test_variables_exported_for_another_celery_project_are_ignored(redis, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert is_rung(redis, redis.url)


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """Also listens on `tls_port`, with a self-signed `certificate` for 127.0.0.1 and no other name."""
    folder = tmp_path_factory.mktemp("tls")
    certificate, key, port = folder / "certificate.pem", folder / "key.pem", free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    command = [find_program("openssl"), *request.split(), *names, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    with Redis("--tls-port", port, "--tls-auth-clients", "no", *files) as server:
        server.tls_port, server.certificate = port, certificate
        yield server


@pytest.mark.parametrize(
    ("host", "trusted_by", "accepted"),
    [
        ("127.0.0.1", "nobody", False),
        ("127.0.0.1", "the system", True),
        ("127.0.0.1", "the URL", True),
        ("localhost", "the system", False),
        ("localhost", "the URL", False),
    ],
)
def test_rediss_checks_the_certificate_and_the_host_name(tls_redis, monkeypatch, host, trusted_by, accepted):
    url = f"rediss://:{tls_redis.secret}@{host}:{tls_redis.tls_port}/0"
    if trusted_by == "the URL":
        url += f"?ssl_ca_certs={tls_redis.certificate}"
    if trusted_by == "the system":
        monkeypatch.setenv("SSL_CERT_FILE", str(tls_redis.certificate))
    assert is_rung(tls_redis, url) == accepted
