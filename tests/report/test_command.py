import pytest

from attest.audit.report import beside, check_destination
from bootstrap.errors import BadInput
from tests.support.author import attest


def test_the_page_goes_beside_the_bundle_and_replaces_an_earlier_one(bundle, rehearsal_bundle):
    done = attest(
        "report", ".", "--timestamp-root", rehearsal_bundle.parent / "timestamp-root.pem", cwd=bundle
    )
    page = bundle.parent / "report.html"
    assert (done.returncode, done.stdout) == (0, f"{page}\n")
    assert "REHEARSAL" in done.stderr
    assert "UTC, before the pulse" in page.read_text(encoding="utf-8")
    assert beside(bundle) == page


def test_a_bundle_that_does_not_verify_gets_no_page(bundle):
    (bundle / "report.json").write_text("{}")
    done = attest("report", bundle, "--rehearsal")
    assert done.returncode == 1
    assert "changed: report.json" in done.stderr
    assert not (bundle.parent / "report.html").exists()


def test_the_default_place_never_takes_another_file(bundle):
    (bundle.parent / "report.html").write_text("<p>My thesis</p>")
    with pytest.raises(BadInput, match="is not a Sealrun report"):
        beside(bundle)


@pytest.mark.parametrize(
    ("out", "problem"),
    [
        ("bundle/page.html", "inside the bundle"),
        ("alias/studies/page.html", "inside the bundle"),
        ("absent/page.html", "does not exist"),
        ("alias", "a folder, a link or a device"),
        (".", "a folder, a link or a device"),
    ],
)
def test_a_bad_destination_is_refused(bundle, out, problem):
    (bundle.parent / "alias").symlink_to(bundle)
    with pytest.raises(BadInput, match=problem):
        check_destination(bundle.parent / out, bundle)
