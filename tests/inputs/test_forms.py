"""Every kind of table, saved in every way, gives the right values or an InputError."""

import contextlib
import csv
import gzip
import io
import re
from pathlib import Path
from random import Random

import openpyxl
import pandas as pd
import pytest

from evalkit import InputError
from evalkit.inputs.counts import read_counts, read_measured
from evalkit.inputs.files import encoding_of
from evalkit.inputs.genes import read_family_map
from evalkit.inputs.samples import read_genotyped, read_list, read_metadata
from evalkit.inputs.segments import read_segments
from tests.inputs.builders import PANEL, assembly, by_sample, copies_of, grid, hit, write


def table(text):
    return [line.split("|") for line in text.split("\n")]


def calls(path):
    return by_sample(read_counts(path, PANEL, is_truth=False).rows, ["blaKPC-2", "pcn_blaKPC-2"])


def listed(path):
    return read_list(path).rows["sample_id"].tolist()


# The cells, the reader, and what it must give. The accent shows a wrong encoding.
KINDS = {
    "calls": (
        table("sample_id|blaKPC-2|pcn_blaKPC-2\nSé1|2|1.875\nS2|-1|\nS3|0|0.05"),
        calls,
        {"Sé1": [2, 1.875], "S2": [None, None], "S3": [0, 0.05]},
    ),
    "truth": (
        table("sample_id|biosample|qnrB\nSé1,S4|SAMN1|2\nS2|SAMN2|\nS3|SAMN3|0"),
        lambda path: copies_of("qnrB1", path),
        {"Sé1": 2, "S4": 2, "S2": None, "S3": 0},
    ),
    "amrfinder": (
        grid([hit("blaSHV", "Sé1"), hit("blaSHV", "Sé1", start=5001, stop=5861), hit("fosA", "S2")]),
        lambda path: copies_of("blaSHV", path),
        {"Sé1": 2, "S2": 0},
    ),
    "kleborate": (
        grid([assembly("Sé1", Bla_chr="SHV-1^;SHV-11* +35Q"), assembly("S2")]),
        lambda path: copies_of("blaSHV", path),
        {"Sé1": 2, "S2": 0},
    ),
    "metadata": (
        table("accession|Species|ST\nSé1|Klebsiella variicola subsp. tropica|258\nS2||0"),
        lambda path: by_sample(read_metadata(path).rows, ["species", "st"]),
        {"Sé1": ["Klebsiella variicola", "ST258"], "S2": [None, None]},
    ),
    "list": (table("sample_id\nSé1\nS2"), listed, ["Sé1", "S2"]),
    "list as table": (table("year|accession\n2019|Sé1\n2020|S2"), listed, ["Sé1", "S2"]),
    "bare list": (table("Sé1\nS2\nS3"), listed, ["Sé1", "S2", "S3"]),
    "sample list": (
        table("sample|status\nSé1|PASS\nS2|FAIL"),
        lambda path: read_genotyped(path, pd.Series([], dtype="str")).rows.set_index("sample_id")["passed"].to_dict(),
        {"Sé1": True, "S2": False},
    ),
    "measured": (
        table("sample_id|blaSHV\nSé1|2.125\nS2|\nS3|0.9"),
        lambda path: by_sample(read_measured(path, PANEL).rows, ["blaSHV"]),
        {"Sé1": [2.125], "S2": [None], "S3": [0.9]},
    ),
    "segments": (
        table("sample_id|chrom|x0|cn\nSé1|a|1000|1\nSé1|a|0|1\nS2|a|0|1\nSé1|a|200|3\nSé1|b|0|2"),
        lambda path: by_sample(read_segments(path).rows, ["transitions", "callable"]),
        {"Sé1": [2, True], "S2": [0, False]},
    ),
    "family map": (
        table("family|members\nqnrB|qnrB4, é1\nblaTEM|blaTEM-1"),
        read_family_map,
        {"qnrB": ("qnrB4", "é1"), "blaTEM": ("blaTEM-1",)},
    ),
}


def text(rows, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_MINIMAL, encoding="utf_8"):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator=lineterminator, quoting=quoting).writerows(rows)
    return stream.getvalue().encode(encoding)


def typed(cell):
    return (float(cell) if "." in cell else int(cell)) if re.fullmatch(r"-?[\d.]+", cell) else cell or None


def workbook(*sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([typed(cell) for cell in row])
    book.save(stream)
    return stream.getvalue()


def parquet(rows):
    return pd.DataFrame([map(typed, row) for row in rows[1:]], columns=rows[0]).to_parquet()


def each_cell(pattern, replacement):
    return lambda rows: [[re.sub(pattern, replacement, cell) for cell in row] for row in rows]


EDITS = {
    "whole numbers with a point": each_cell(r"^(-?\d+)$", r"\1.0"),
    "decimal commas": each_cell(r"^(-?\d+)\.(\d+)$", r"\1,\2"),
    "stray spaces": each_cell(r"^(.*)$", " \\1\u00a0 "),
    "empty rows": lambda rows: [[], *rows[:2], [""] * len(rows[0]), [], *rows[2:], [], [" "]],
    "title": lambda rows: [["Table S1: results, by sample; 2024"], [], *rows],
}
OPTIONS = {
    "delimiter": [",", ";"],
    "lineterminator": ["\r\n", "\r"],
    "quoting": [csv.QUOTE_ALL],
    "encoding": ["utf_8_sig", "utf_16", "cp1252"],
}
FORMS = {
    "clean": text,
    **{name: lambda rows, edit=edit: text(edit(rows)) for name, edit in EDITS.items()},
    **{f"{k} {v!r}": lambda rows, o={k: v}: text(rows, **o) for k, values in OPTIONS.items() for v in values},
    "decimal commas and semicolons": lambda rows: text(EDITS["decimal commas"](rows), ";"),
    "gzip": lambda rows: gzip.compress(text(rows), mtime=0),
    "parquet": parquet,
    "xlsx": workbook,
    "xlsx with a title and notes": lambda rows: workbook([["Read me"]], EDITS["title"](rows)),
}
# Without a header, nothing marks where the samples begin.
NEEDS_A_HEADER = ("title", "parquet", "xlsx with a title and notes")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_form_of_each_table(tmp_path, kind, form):
    rows, read, expected = KINDS[kind]
    path = write(tmp_path / "input.tsv", FORMS[form](rows))
    if kind == "bare list" and form in NEEDS_A_HEADER:
        with pytest.raises(InputError, match=r"header|sheets"):
            read(path)
    else:
        assert read(path) == expected


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "bare list"])
def test_random_mixtures_of_forms(tmp_path, monkeypatch, kind):
    random, (clean, read, expected) = Random(kind), KINDS[kind]
    for _ in range(8):
        monkeypatch.setattr("evalkit.inputs.table.CHUNK_CHARACTERS", random.choice([1, 30, 1000]))
        order = random.sample(range(len(clean[0])), len(clean[0]))
        rows = [[row[column] for column in order] for row in clean]
        for edit in EDITS.values():
            rows = edit(rows) if random.random() < 0.5 else rows
        content = text(rows, **{k: random.choice(values) for k, values in OPTIONS.items() if random.random() < 0.6})
        assert read(write(tmp_path / "input", random.choice([bytes, gzip.compress])(content))) == expected, content


def test_random_cells_give_their_value_or_an_error(tmp_path):
    random, accepted = Random(0), 0
    for _ in range(150):
        cell = "".join(random.choices([*"0112359", ".", ",", "-", "+", "e", " ", "%", "０", "x", "_"], k=3))
        path = write(tmp_path / "calls.tsv", f"sample_id\tblaKPC-2\tpcn_blaKPC-2\nS1\t1\t{cell}\n")
        with contextlib.suppress(InputError):
            found = calls(path)
            value = float(cell.replace(",", ".").strip() or -1)
            assert found == {"S1": [1, None if value == -1 else value]}
            accepted += 1
    assert 30 < accepted < 120


@pytest.mark.parametrize("form", ["clean", "quoting 1", "encoding 'utf_16'", "gzip", "parquet"])
def test_damaged_files_never_crash_and_gzipped_ones_never_mislead(tmp_path, form):
    random, refused = Random(form), 0
    for rows, read, expected in list(KINDS.values()) * 2:
        content = FORMS[form](rows)
        at = random.randrange(len(content))
        damaged = content[:at] + random.choice([b"", random.randbytes(2) + content[at + 2 :]])
        try:
            found = read(write(tmp_path / "input", damaged))
        except InputError:
            refused += 1
        else:
            assert form != "gzip" or at < 2 or found == expected
    assert refused


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16", "cp1252"])
def test_a_few_accents_among_much_punctuation_decode_rightly(encoding):
    random = Random(0)
    for word in ["é", "São Paulo", "µg", "–", "°C", "×", "€", "\u00a0", "Côte d’Ivoire", "±"] * 6:
        lines = [f"ERR{n};-;" + random.choice(["-", "aac(6')-Ib^*?"]) for n in range(random.choice([1, 4, 200]))]
        lines[random.randrange(len(lines))] += word
        content = "\n".join(lines)
        assert content.encode(encoding).decode(encoding_of(content.encode(encoding), Path())) == content


@pytest.mark.parametrize("encoding", ["utf_8", "utf_16"])
@pytest.mark.parametrize("size", [30, 32, 34])
def test_the_encoding_is_judged_on_whole_characters(tmp_path, monkeypatch, encoding, size):
    monkeypatch.setattr("evalkit.inputs.table.ENCODING_SAMPLE_BYTES", size)
    names = [f"é{n}北京北京" for n in range(5)]
    assert listed(write(tmp_path / "list.txt", "\n".join(["sample_id", *names]).encode(encoding))) == names


def test_a_line_break_in_a_quoted_cell_keeps_rows_and_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr("evalkit.inputs.table.CHUNK_CHARACTERS", 5)
    content = 'sample_id,note,blaKPC\nS1,"two\nlines",1\nS2,5" disk,0\n'
    assert copies_of("blaKPC", write(tmp_path / "truth.csv", content)) == {"S1": 1, "S2": 0}
    with pytest.raises(InputError, match="line 5, column blaKPC"):
        copies_of("blaKPC", write(tmp_path / "truth.csv", content + "S3,,x\n"))


def test_two_sheets_that_could_be_the_table_are_refused(tmp_path):
    rows = KINDS["calls"][0]
    with pytest.raises(InputError, match="could each be the table"):
        calls(write(tmp_path / "calls.xlsx", workbook(rows, rows)))


def test_padded_parquet_column_names_are_found(tmp_path):
    rows, read, expected = KINDS["calls"]
    assert read(write(tmp_path / "calls.parquet", parquet([[f" {name} " for name in rows[0]], *rows[1:]]))) == expected


def test_identifiers_stay_text_and_a_missing_run_gives_way_to_its_biosample(tmp_path):
    content = "sample_id\tbiosample\tblaKPC\n010\t\t1\n10\t\t0\n5e3\t\tNA\nNA\tSAMN1\t1\n\tSAMN2\t0\n"
    expected = {"010": 1, "10": 0, "5e3": None, "SAMN1": 1, "SAMN2": 0}
    assert copies_of("blaKPC", write(tmp_path / "truth.tsv", content)) == expected


def test_species_spellings_agree(tmp_path):
    spellings = ["Klebsiella\u00a0pneumoniae", "klebsiella_pneumoniae", "KLEBSIELLA  PNEUMONIAE subsp. ozaenae"]
    path = write(tmp_path / "meta.tsv", [{"sample_id": n, "species": name} for n, name in enumerate(spellings)])
    assert read_metadata(path).rows["species"].tolist() == ["Klebsiella pneumoniae"] * 3
