import shutil
import subprocess

from attest.bundle.findings import Table
from tests.support.shared import unavailable

LOOK = """window => {
    const document = window.document;
    const box = selector => document.querySelector(selector).getBoundingClientRect();
    const decision = box('.decision').bottom;
    window.scrollTo(0, 1e6);
    return {
        decision,
        scrolled: window.scrollY,
        banner: box('.banner').top,
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        plots: [...document.images].map(image => image.naturalWidth),
    };
}"""
WIDE = Table(title="w" * 300, columns=["a column"] * 30, rows=[[0.123456] * 30] * 80)


def test_on_a_laptop_and_a_phone(draw, measure):
    sizes = [(1280, 720), (360, 640)]
    page = draw(decision="a_long_decision_" * 4, tables=[WIDE])
    for (_, height), seen in zip(sizes, measure(page, sizes, LOOK), strict=True):
        assert seen["decision"] < height
        assert seen["scrolled"] > height
        assert seen["banner"] == 0  # So the content security policy admits the style, too.
        assert seen["overflow"] == 0
        assert seen["plots"] == [720]


def test_every_printed_sheet_of_a_rehearsal_says_so(draw, chromium, tmp_path):
    if not shutil.which("pdftotext"):
        unavailable("pdftotext, of poppler-utils, is not installed")
    draw(tables=[WIDE], plots=[])
    pdf = tmp_path / "page.pdf"
    chromium("--no-pdf-header-footer", f"--print-to-pdf={pdf}", (tmp_path / "page.html").as_uri())
    *sheets, _ = subprocess.check_output(["pdftotext", "-raw", pdf, "-"], text=True).split("\f")
    assert len(sheets) > 2
    assert all("REHEARSAL" in "".join(sheet.split()) for sheet in sheets)
