"""The HTTP helper and the endpoints."""

import gzip
import socket
import threading
from dataclasses import replace

import pytest

from attest.rehearsal.services import Answer, Services
from attest.sources import Endpoints, http
from bootstrap.errors import BadInput, CannotTell, TooEarly
from tests.support.outside import START

TOKEN = "ghp_secret"


@pytest.fixture
def get(services):
    def get(*answers, **options):
        services.tsa.interrupt = list(answers)
        return http.fetch(services.endpoints, services.tsa.url, **options)

    return get


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def test_passing_faults_are_retried(get):
    cut_short = Answer(200, b"ha", {"Content-Length": "4"})
    assert get(Answer(503), cut_short, Answer(200, b"whole")).content() == b"whole"


def test_retries_are_bounded(services, get):
    with pytest.raises(CannotTell, match="HTTP 502"):
        get(*[Answer(502)] * 9)
    assert len(services.tsa.requests) == 3


def test_a_refusal_is_not_retried(services, get):
    with pytest.raises(CannotTell, match="HTTP 403"):
        get(Answer(403)).content()
    assert len(services.tsa.requests) == 1


def test_an_unreachable_server_is_named_without_its_password(services, closed_port):
    with pytest.raises(CannotTell, match=f"cannot reach http://127.0.0.1:{closed_port}/x") as caught:
        http.fetch(services.endpoints, f"http://me:hunter2@127.0.0.1:{closed_port}/x?key=hunter2")
    assert "refused" in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "answer",
    [
        Answer(200, bytes(5001)),
        Answer(200, gzip.compress(bytes(10**6)), {"Content-Encoding": "gzip"}),
        Answer(302, bytes(5001), {"Location": "/tsa"}),
    ],
    ids=["plain", "compressed", "redirect"],
)
def test_a_reply_has_a_size_limit(get, answer):
    with pytest.raises(CannotTell, match="over 5000 bytes"):
        get(answer, max_bytes=5000)


def trickle(release, pause):
    while not release.wait(pause):
        yield b"."


def test_a_reply_that_trickles_meets_the_overall_limit(get, monkeypatch, release):
    monkeypatch.setattr(http, "OVERALL_SECONDS", 0.1)
    with pytest.raises(CannotTell, match="did not answer within"):
        get(Answer(200, trickle(release, 0.01)))


def test_silence_times_out(get, monkeypatch, release):
    monkeypatch.setattr(http, "SILENCE_SECONDS", 0.05)
    with pytest.raises(CannotTell, match="timed out"):
        get(*[Answer(200, trickle(release, 60)) for _ in range(3)])


RESET = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(START.timestamp()) + 600)}


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (Answer(403, b"", {"Retry-After": "90", **RESET}), 90),
        (Answer(429, b"", {"Retry-After": "Thu, 16 Jul 2026 06:02:00 GMT"}), 120),
        (Answer(403, b"", RESET), 601),
        (Answer(403, b"a secondary rate limit", RESET | {"x-ratelimit-remaining": "9"}), 60),
        (Answer(429, b"", {"Retry-After": "soon"}), 60),
        (Answer(429, b"", {"Retry-After": "9" * 400}), 86400),
    ],
)
def test_a_long_rate_limit_says_how_long_to_wait(services, get, answer, seconds):
    with pytest.raises(TooEarly, match="rate limit") as early:
        get(answer)
    assert (early.value.seconds_left, len(services.tsa.requests)) == (seconds, 1)


def test_a_short_rate_limit_is_waited_out(get, monkeypatch):
    pauses = []
    monkeypatch.setattr(http.time, "sleep", pauses.append)
    assert get(Answer(429, b"", {"Retry-After": "3"}), Answer(200)).status == 200
    assert pauses == [3]


def test_a_token_follows_a_redirect_only_within_its_origin(services, get, tmp_path):
    with Services(tmp_path / "elsewhere") as elsewhere:
        get(
            Answer(301, b"", {"Location": "/tsa/b"}),
            Answer(302, b"", {"Location": elsewhere.tsa.url}),
            token=TOKEN,
        )
    assert [request.headers["authorization"] for request in services.tsa.requests] == [f"Bearer {TOKEN}"] * 2
    assert "authorization" not in elsewhere.tsa.requests[0].headers


def test_a_token_does_not_cross_a_network_in_the_clear(services, get, monkeypatch):
    monkeypatch.setattr(http, "_LOOPBACK", ())
    monkeypatch.setenv("no_proxy", "*")
    get(Answer(200), token=TOKEN)
    assert "authorization" not in services.tsa.requests[0].headers


@pytest.mark.parametrize(
    ("location", "words"), [("/tsa", "too often"), ("file:///none", "insecure"), ("http://[", "garbled")]
)
def test_bad_redirects(get, location, words):
    with pytest.raises(CannotTell, match=words):
        get(*[Answer(302, b"", {"Location": location})] * 9)


def test_loopback_ignores_proxies_and_netrc(services, get, monkeypatch, tmp_path, closed_port):
    (tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed_port}")
    get(Answer(200))
    assert "authorization" not in services.tsa.requests[0].headers


def test_tls_is_verified_and_never_given_up(services, tmp_path):
    with Services(tmp_path / "secure", tls=True) as secure:
        url = f"{secure.drand.url}/{secure.drand.pins().chain}/info"
        assert url.startswith("https://localhost:")
        assert http.fetch(secure.endpoints, url).status == 200
        with pytest.raises(CannotTell, match="no trusted TLS"):
            http.fetch(replace(secure.endpoints, ca_bundle=None), url)
        with pytest.raises(BadInput, match="SEALRUN_CA_BUNDLE"):
            http.fetch(replace(secure.endpoints, ca_bundle=tmp_path / "absent"), url)
        secure.drand.interrupt = [Answer(302, b"", {"Location": services.tsa.url})]
        with pytest.raises(CannotTell, match="insecure"):
            http.fetch(secure.endpoints, url)


def test_endpoints_survive_the_environment(services, tmp_path):
    endpoints = replace(services.endpoints, ca_bundle=tmp_path, github_token=TOKEN)
    assert Endpoints.from_environment(endpoints.as_environment()) == endpoints
    assert Endpoints.from_environment({"GITHUB_TOKEN": "", "SEALRUN_NIST_URL": " "}) == Endpoints()


def test_endpoints_show_no_secret():
    endpoints = Endpoints.from_environment(
        {"GITHUB_TOKEN": f"{TOKEN}\n", "SEALRUN_GITHUB_URL": "https://me:secret@localhost:1/git/ "}
    )
    assert endpoints.github_url == "https://me:secret@localhost:1/git"
    assert endpoints.describe()["github_url"] == "https://localhost:1/git"
    assert "secret" not in f"{endpoints} {endpoints.describe()}"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("GITHUB_TOKEN", "a secret\nb"),
        ("SEALRUN_NIST_URL", "secret.example"),
        ("SEALRUN_TSA_URL", "http://me:secret/word@localhost"),
    ],
)
def test_a_bad_variable_is_named_but_not_shown(variable, value):
    with pytest.raises(BadInput, match=variable) as caught:
        Endpoints.from_environment({variable: value})
    assert "secret" not in str(caught.value)
