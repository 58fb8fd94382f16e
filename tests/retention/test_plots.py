"""Study-neutral plots, whose text may come from a stranger."""

from xml.etree import ElementTree

import matplotlib
import pytest

from attest.bundle.findings import Plot, Series
from attest.plots import plot_svg, save_plots
from bootstrap.errors import BadInput

LINE = Series(label="line", x=[100, 1000], y=[0.5, 0.9], lower=[0.6, 0.8], upper=[0.7, 1.0])


def plot(*series, **options):
    return Plot(**{"title": "Title", "x_label": "x", "y_label": "y", "series": series} | options)


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("text", ["</svg><script>x</script>", r"$\frac{$ and $x^2$", "_hidden", "回収率 ]]>"])
def test_labels_stay_text(text):
    series = [Series(label=text, x=[text], y=[1]), Series(label="other", x=["b"], y=[2])]
    svg = plot_svg(plot(*series, title=text, x_label=text, y_label=text, kind="bars"))
    assert texts(svg).count(text) == 5
    assert "<script" not in svg


def test_control_characters_and_endless_labels_leave_valid_xml():
    assert max(map(len, texts(plot_svg(plot(LINE, title="\0\x1b\uffff" + "long " * 100_000))))) <= 70


def test_output_is_the_same_whatever_the_callers_settings_and_leaves_them_alone():
    first = plot_svg(plot(LINE, log_x=True, reference=0.95))
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert plot_svg(plot(LINE, log_x=True, reference=0.95)) == first
        assert matplotlib.rcParams["font.size"] == 30
    assert first.startswith("<svg")
    assert {"100", "1000"} <= set(texts(first))


@pytest.mark.parametrize("kind", ["lines", "points", "bars"])
@pytest.mark.parametrize(
    "series",
    [
        [],
        [Series(label="", x=[], y=[])],
        [Series(label="", x=[-1, 0], y=[0, 0])],
        [LINE, Series(label="", x=["a"], y=[1])],
    ],
    ids=["none", "empty", "not positive", "numbers and names"],
)
def test_odd_data_is_drawn(kind, series):
    assert "Title" in texts(plot_svg(plot(*series, kind=kind, log_x=True)))


@pytest.mark.parametrize("series", [[LINE] * 101, [Series(label="", x=[1, 2], y=[-1e308, 1e308])]])
def test_too_much_is_refused(series):
    with pytest.raises(BadInput, match="too large to draw"):
        plot_svg(plot(*series))


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")])
def test_the_suffix_picks_the_format(tmp_path, name, start):
    save_plots([plot(LINE), plot(LINE)], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
