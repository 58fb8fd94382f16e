import base64
import html
import re
from datetime import datetime
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from attest.audit.report import studies
from attest.audit.verify import Trust, verify
from attest.bundle.findings import Gate, Plot, Series, Table
from attest.bundle.run import Attempt

MARKUP = '"><script>alert(1)</script><img src=x onerror=alert(2)></style>{{ 7*7 }}$x^2$'


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.rpartition("</head>")[2])).split())


def tags(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def plot(x=(1, 2), y=(1, 2), text="plain", series=1, **options):
    lines = [Series(label=text, x=x, y=y)] * series
    return Plot(title=text, x_label=text, y_label=text, series=lines, **options)


def saying(text):
    return {
        "decision": text,
        "meaning": text,
        "plan": {text: text},
        "gates": [Gate.judge(text, 1, ">", 0)],
        "tables": [Table(title=text, columns=[text], rows=[[text]])],
        "plots": [plot(x=[text, "b"], text=text, series=2), plot(y=[1, 1e200], text=text)],
        "start": {"earlier_attempts": [Attempt(started="2026-01-01T00:00:00Z", step=text, ending=text)]},
    }


def test_the_page_has_the_results_the_custody_and_the_commands(draw, opened):
    text, result = words(draw(meaning="It authorizes lunch.")), opened.contents.outcomes["coins"].result
    assert f"{result.findings.decision} It authorizes lunch." in text
    assert f"mean draw {result.findings.gates[0].figure:.4g}" in text
    assert "coins in the purse 4 ≥ 1 met" in text
    assert re.search(r"Anchor pushed .* Source frozen .* Run authorized .* Pulse published .*, 6 h", text)
    for value in (result.evidence_sha256, result.seed, opened.origin.start.commit):
        assert value in text
    assert "attest verify path/to/bundle --rehearsal" in text
    assert "make audit BUNDLE=path/to/bundle REHEARSAL=1" in text
    assert "cosign verify-blob-attestation --key signer.pem" in text


def test_each_check_stands_under_its_own_standing(draw, opened):
    parts = re.split("<h3>(?:Proved|Only recorded|Not checked)</h3>", draw(plots=[]))[1:]
    under = dict(zip(["proved", "recorded", "not checked"], map(words, parts), strict=True))
    for check in verify(opened, Trust(rehearsal=True)).checks:
        claim = check.claim.replace("`", "")
        assert [standing for standing, part in under.items() if claim in part] == [check.standing]


def test_an_undecided_page_says_so_and_why_before_any_decision(draw):
    page = draw(Trust(), plots=[])
    top = page.partition('class="decisions"')[0]
    assert "<title>UNDECIDED" in top
    assert "Nothing here proves that the authorization was public" in top
    assert "Verified" not in page
    assert "REHEARSAL" not in page


def test_a_verified_page_says_on_whose_word(draw, opened):
    trust = Trust(witnessed=opened.origin.start.commit, signers=opened.contents.custody.pulse.signers)
    text = words(draw(trust, plots=[]))
    assert "Verified." in text
    assert "in time, and for the beacon’s key; GitHub was not asked" in text
    assert "attest verify path/to/bundle --online" in text


def test_other_tries_are_announced_at_the_top_and_listed(draw):
    attempt = Attempt(
        started=datetime.fromisoformat("0001-01-01T00:00+14:00"), step="signing", ending="exit 3"
    )
    page = draw(start={"earlier_authorizations": ["ab" * 20], "earlier_attempts": [attempt]}, plots=[])
    assert "not the only try" in page.partition('class="decisions"')[0]
    assert "ab" * 20 in page
    assert "signing exit 3" in words(page)
    assert "not the only try" not in draw(plots=[])


def test_text_from_the_bundle_adds_no_markup_and_no_command(draw):
    innocent, hostile = draw(**saying("plain")), draw(**saying(MARKUP))
    shapes = [[(tag, list(attributes)) for tag, attributes in tags(page)] for page in (innocent, hostile)]
    assert shapes[0] == shapes[1]
    assert words(hostile).count(MARKUP) >= 9
    assert re.findall("<pre>.*</pre>", hostile) == re.findall("<pre>.*</pre>", innocent)
    (image,) = [attributes["src"] for tag, attributes in tags(hostile) if tag == "img"]
    drawing = ElementTree.fromstring(base64.b64decode(image.partition(",")[2]))
    assert not [element for element in drawing.iter() if element.tag.endswith(("script", "img"))]
    assert "<script>alert(1)" in "".join(drawing.itertext())


def test_the_page_needs_nothing_outside_itself(draw, opened):
    page = draw()
    for tag, attributes in tags(page):
        assert tag != "script"
        assert attributes.get("src", attributes.get("href", "#")).startswith(("data:", "#"))
    assert "default-src 'none'" in page
    assert "unsafe-" not in page
    assert str(opened.path.parent) not in page


def test_control_characters_are_spelled_out(draw):
    assert r"no\u202e\x1b\x00" in draw(decision="no\u202e\x1b\x00", plots=[])


def test_huge_findings_give_a_bounded_page_that_says_what_it_left_out(draw):
    gates = [Gate.judge("fine", 1, ">", 0)] * 5_000 + [Gate.judge("the one that fails", 0, ">", 0)]
    tall = Table(title="tall", columns=["a"], rows=[[1]] * 20_000)
    wide = Table(title="wide", columns=["a"] * 500, rows=[[10**400] * 500])
    heavy = plot(x=range(5_000), y=range(5_000), series=100)
    page = draw(meaning="x" * 10**7, gates=gates, tables=[tall] + [wide] * 2 + [tall] * 3, plots=[heavy])
    assert len(page) < 500_000
    for note in ("cut short", "200 of 5,001", "1,000 of 20,000 rows", "50 of 500 columns", "no room left"):
        assert note in page
    assert "the one that fails" in page
    assert "5000 of 5001 gates met" in page


def test_the_studies_share_the_room_on_the_page(draw, monkeypatch):
    monkeypatch.setattr(studies, "MAX_PLOT_EFFORT", 3)
    monkeypatch.setattr(studies, "MAX_CELLS", 200)
    table = Table(title="t", columns=["a"], rows=[[1]] * 60)
    page = draw(studies=["one", "two"], plots=[plot()] * 3, tables=[table] * 3)
    for section in page.split('<section id="study-')[1:]:
        assert (section.count("<img"), section.count("no room left")) == (1, 2)
        assert "38 of 60 rows" in section
        assert "2 of 3 tables" in section


@pytest.mark.parametrize(
    "odd",
    [
        plot(series=0),
        plot(x=[], y=[], kind="bars"),
        plot(y=[-1e308, 1e308]),
        plot(x=[5e-324, 1e100], y=[5e-324, 1e-323], log_x=True),
        plot(x=[0, -1], log_x=True, reference=1e99),
    ],
)
def test_an_odd_plot_is_drawn_or_explained(draw, odd):
    page = draw(plots=[odd], tables=[Table(title="", columns=[], rows=[[], []])])
    assert page.count("<img") + page.count("is not drawn") == 1


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        ([1.0, 2 / 3, None, 7], ["1.0000", "0.6667", "", "7"]),
        ([0.5, 1e-9], ["0.5", "1e-09"]),
        ([0.5, 0.0001234], ["0.5", "0.0001234"]),
    ],
)
def test_a_column_lines_up_unless_that_would_hide_a_small_number(cells, texts):
    assert studies.show_column(cells) == texts


@given(*[st.floats(allow_nan=False, allow_infinity=False)] * 2)
@example(0.99999, 1.0)
@example(0.1 + 0.2, 0.3)
@example(0.123456, 0.123456)
def test_rounding_never_moves_a_figure_across_its_bound(figure, bound):
    shown = studies.show_gate(Gate.judge("g", figure, ">=", bound))
    seen, needed = float(shown.figure), float(shown.requirement.removeprefix("≥ "))
    assert (seen > needed, seen == needed) == (figure > bound, figure == bound)
