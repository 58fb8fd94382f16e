"""`job retention estimate` on tables as people save them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from job.studies.retention import estimate
from job.studies.retention.files import delimited, npz, parquet
from tests.retention import oracle

SCORES, CELLS = oracle.draw("hermite2", np.random.default_rng(2), 60)
SCORES = SCORES.round(4)
NAMES = np.array(["très bas", "low", "mid", "high"])[CELLS]
FRAME = pd.DataFrame({"cell": NAMES, "a": SCORES[:, 0], "b": SCORES[:, 1]})
CLEAN = FRAME.to_csv(index=False, float_format="%.4f")
KEYS = ("estimate", "lower", "upper", "standard_error", "status", "n")


def expected(scores=SCORES, labels=CELLS, **options):
    result = estimate(scores, labels, **options)
    return pytest.approx({key: getattr(result, key) for key in KEYS})


@pytest.fixture
def read(retention):
    def run(content, *options, name="table.csv"):
        if content is not None:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return retention("estimate", name, "--label", "cell", "--json", *options)

    return run


def figures(done):
    return {key: done.json[key] for key in KEYS}


def with_line(number, text, table=CLEAN):
    lines = table.splitlines()
    return "\n".join([*lines[: number - 1], text, *lines[number - 1 :]]) + "\n"


GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "all at once": "\ufeff" + f"Run 7, 2026;;\n\n{GERMAN.upper()};;\n".replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "old line ends": CLEAN.replace("\n", "\r"),
    "blank rows": with_line(5, "\n  \n,,\n,") + "\n\n",
    "title": f"Events\n\nBinned by,cell\n{CLEAN}",
    "group names": f"Bin,Scores,\n{CLEAN}",
    "separator hint": f"sep=;\n{GERMAN}",
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-", "−"),
    "plus signs": re.sub(r",(\d)", r",+\1", CLEAN),
    "label case": CLEAN.replace("low", "LOW", 1).replace("mid", "Mid", 2),
    "label spacing and accents": CLEAN.replace("très bas", "tre\u0300s\u00a0bas", 1),
    "labels 1 and 1.0": FRAME.assign(cell=CELLS).to_csv(index=False).replace("\n1,", "\n1.0,", 3),
    "labels past 2^53": FRAME.assign(cell=CELLS + 2**62).to_csv(index=False),
    "labels with separators": FRAME.assign(cell=[f"({z};{z + 1}], 'x'" for z in CELLS]).to_csv(index=False),
    "scores called 0 and 1": CLEAN.replace("cell,a,b", "cell,0,1"),
    "names that look like code": CLEAN.replace("cell,a,b", 'cell,"a""); DROP TABLE t;--",*'),
    "a column of words": FRAME.assign(remarks="fine\nreally").to_csv(index=False),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_that_give_the_clean_result(read, form):
    assert figures(read(SAME[form])) == expected()


REFUSED = {
    "empty value": (with_line(4, "low,,1"), "row 4, column 'a'", "missing"),
    "NaN": (with_line(4, "low,1,NaN"), "row 4, column 'b'", "missing"),
    "infinity": (with_line(4, "low,1,inf"), "row 4, column 'b'", "not finite"),
    "no label": (with_line(4, " ,1,1"), "row 4, column 'cell'", "missing"),
    "label NA": (with_line(4, "NA,1,1"), "row 4, column 'cell'", "missing"),
    "a word": (with_line(9, "low,#DIV/0!,1"), "row 9, column 'a'", "#DIV/0!"),
    "below a title and blanks": ("Title\n\n" + with_line(4, "\n \n,\nlow,x,1"), "row 9, column 'a'"),
    "short row": ("Title\n" + with_line(4, " \nlow,1"), "row 6 has 2 fields"),
    "pandas index": (FRAME.to_csv(), "column 1", "row index"),
    "pandas index read back": (FRAME.to_csv(index_label="Unnamed: 0"), "Unnamed: 0", "row index"),
    "shuffled index": (FRAME.sample(frac=1, random_state=0).to_csv(), "column 1", "row index"),
    "row counter": (FRAME.to_csv(index_label="event"), "event", "row index"),
    "index without a field": (FRAME.to_csv(index_label=False), "row index"),
    "forgotten weight": (FRAME.assign(Weight=2).to_csv(index=False), "--weight Weight"),
    "a second binning": (FRAME.assign(bin=CELLS // 2).to_csv(index=False), "'bin' would be taken"),
    "empty column": (FRAME.assign(b=None).to_csv(index=False), "column 'b'", "missing"),
    "totals": (CLEAN + "Total,1,2\n", "row 62", "totals"),
    "thousands": (with_line(4, 'low,"1,234",1'), "row 4", "thousands"),
    "both marks": (with_line(4, "low;1.234;1", GERMAN), "row 4", "thousands"),
    "only thousands": ('cell,a\nx,"1,234"\ny,15\n', "row 2", "thousands or decimals"),
    "codes in two cases": (CLEAN.replace("low", "Aa").replace("mid", "AA"), "'Aa'", "--keep-similar"),
    "label with a full stop": (CLEAN.replace("low", "low.", 1), "'low.'", "--merge-similar"),
    "open quote": ('a,cell\n1,x\n2,"y\n3,x\n4,y\n', "row 3", "quote"),
    "no such column": (CLEAN.replace("cell", "bin"), "no column called 'cell'", "'bin', 'a', 'b'"),
    "no such column in semicolons": (f"Title\n{GERMAN}".replace("cell", "bin"), "'bin', 'a', 'b'"),
    "a name twice": (CLEAN.replace("a,b", "a,a"), "'a' is used twice"),
    "no header": (CLEAN.partition("\n")[2], "no header"),
    "header below data": (f"low,1.5,2\n{CLEAN}", "row 1", "above the header"),
    "no scores": ("cell\nx\ny\n", "0 score columns"),
    "header only": ("cell,a,b\n", "no rows"),
    "header only, unended": ("cell,a,b", "no rows"),
    "an endless line": (CLEAN + "x" * 3_000_000, "more than 1,048,576 characters"),
    "empty": ("", "empty"),
    "another encoding": (CLEAN.encode("cp1252"), "--encoding"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_forms_that_get_a_message(read, form):
    content, *words = REFUSED[form]
    read(content).refused(*words)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding(read, encoding):
    assert figures(read(f"Größen\n{GERMAN}".encode(encoding), "--encoding", encoding)) == expected()


def test_similar_labels_are_the_users_choice(read):
    table = CLEAN.replace("low", "Aa").replace("mid", "AA")
    assert figures(read(table, "--keep-similar")) == expected()
    assert figures(read(table, "--merge-similar")) == expected(labels=np.where(CELLS == 2, 1, CELLS))


def test_roles_of_columns(read):
    weights = np.arange(60) % 4
    table = FRAME.assign(w=weights, other=7).to_csv()
    options = ["--score", "A", "--nuisance", "b", "--weight", "w", "--level", 0.9, "--interval", "wald"]
    done = read(table, *options)
    assert figures(done) == expected(weights=weights, nuisance=[1], level=0.9, interval="wald")
    assert (done.json["scores"], done.json["nuisance"], done.json["weightless_rows"]) == (["a"], ["b"], 15)
    read(table.replace(",3,7", ",-3,7", 1), *options).refused("row 5, column 'w'", "negative")
    read(table, "--score", "w", "--weight", "w").refused("'w' is used twice")


def test_text_in_many_chunks_keeps_its_row_numbers(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 128)
    table = with_line(30, " \n" * 200, with_line(10, "\n,"))
    done = read(table)
    assert figures(done) == expected()
    leader = estimate(SCORES, CELLS).influential_rows[0].row
    assert table.splitlines()[done.json["influential_rows"][0]["row"] - 1] == CLEAN.splitlines()[leader + 1]
    for form in ("a column of words", "all at once"):
        assert figures(read(SAME[form])) == expected()
    read(table + "low,1,?\n").refused(f"row {len(table.splitlines()) + 1}, column 'b'")


@pytest.mark.parametrize("labels", [NAMES, pd.Categorical(NAMES), CELLS - 2**40, CELLS / 2])
def test_parquet(read, monkeypatch, labels):
    monkeypatch.setattr(parquet, "BATCH_VALUES", 21)
    name = "it's [a] *.PARQUET"
    FRAME.assign(cell=labels).to_parquet("plain", row_group_size=25)
    Path("plain").rename(name)
    assert figures(read(None, name=name)) == expected()


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAME.assign(a=FRAME.a.mask(FRAME.index == 6)), "row 7, column 'a'"),
        (FRAME.assign(cell=FRAME.cell.mask(FRAME.index == 6)), "row 7, column 'cell'"),
        (FRAME.sample(frac=1, random_state=0), "row index"),
        (FRAME.sample(frac=1, random_state=0).rename_axis("event"), "row index"),
        (FRAME.assign(day=pd.Timestamp(0)), "'day' holds timestamp"),
        (FRAME.assign(both=SCORES.tolist()), "'both' holds list"),
        (FRAME[:0], "no rows"),
    ],
)
def test_parquet_that_gets_a_message(read, frame, cause):
    frame.to_parquet("table.parquet")
    read(None, name="table.parquet").refused(cause)


@pytest.mark.parametrize(
    "members",
    [
        {"a": SCORES[:, 0], "b": SCORES[:, 1], "cell": NAMES, "version": 3},
        {"s": np.ascontiguousarray(SCORES), "cell": CELLS},
        {"s": np.asfortranarray(SCORES).astype(">f8"), "cell": np.array([b"a", b"A", b"b", b"c"])[CELLS]},
    ],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(read, monkeypatch, members, save):
    monkeypatch.setattr(npz, "BATCH_VALUES", 21)
    save("table.npz", **members)
    assert figures(read(None, name="table.npz")) == expected()
    if "s" in members:
        assert figures(read(None, "--score", "s", "--nuisance", "s[1]", name="table.npz")) == expected(
            nuisance=[1]
        )


@pytest.mark.parametrize(
    ("cell", "cause"), [(NAMES.astype(object), "Pickled"), (CELLS[1:], "differ in length")]
)
def test_npz_that_gets_a_message(read, cell, cause):
    np.savez("table.npz", s=SCORES, cell=cell)
    read(None, name="table.npz").refused(cause)


@pytest.mark.parametrize("name", ["table.npz", "table.parquet", "table.xlsx"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    read(CLEAN, name=name).refused(name.partition(".")[2])


def test_a_missing_file(read):
    read(None).refused("table.csv does not exist")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["csv", "npz", "parquet"]),
    st.floats(0, 1),
    st.sampled_from(b'\0\n",;1e-\xff'),
    st.booleans(),
)
def test_damage_gives_a_result_or_a_message(read, suffix, where, byte, cut):
    Path("whole.csv").write_text(CLEAN)
    np.savez_compressed("whole.npz", s=SCORES, cell=CELLS)
    FRAME.to_parquet("whole.parquet")
    data = Path(f"whole.{suffix}").read_bytes()
    at = int(where * len(data))
    done = read(data[:at] + bytes([byte]) + (b"" if cut else data[at + 1 :]), name=f"damaged.{suffix}")
    assert (done.code, done.err[:6]) in {(0, ""), (2, "error:")}


def test_words_for_a_degenerate_sample_and_a_plot(retention):
    FRAME.assign(cell=CELLS // 2).to_csv("table.csv", index=False)
    done = retention("estimate", "table.csv", "--label", "cell", "--interval", "wald", "--plot", "plot.png")
    assert "withheld" in done.out
    assert "too_few_cells" in done.out
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    FRAME.assign(b=FRAME.a).to_csv("table.csv", index=False)
    done = retention("estimate", "table.csv", "--label", "cell", "--plot", "plot.svg")
    assert re.search("estimate +undefined", done.out)
