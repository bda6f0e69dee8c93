"""Bad input exits 2 with the file, the place, the cause and the value. Limits, and the cache."""

import gzip
import os

import pytest

from evalkit import InputError
from evalkit.inputs.experiment import call_tables_in
from evalkit.inputs.samples import read_list
from evalkit.inputs.segments import read_segments
from evalkit.inputs.study_file import one_tier_study
from evalkit.inputs.table import Table
from tests.inputs.builders import command, copies_of, hit, write
from tests.inputs.test_forms import parquet, table, workbook

CALLS, TRUTH, SEGMENTS = "calls/gene_calls.tsv", "truth.tsv", "calls/segments.tsv"
HEADER = "sample_id\tblaSHV\tcrr_blaSHV\n"
GOOD = {
    CALLS: HEADER + "S1\t2\t2.1\nS2\t1\t0.9\n",
    TRUTH: "sample_id\tblaSHV\nS1\t2\nS2\t1\n",
    "meta.tsv": "sample_id\tST\nS1\t11\n",
    "holdout.txt": "S1\nS2\n",
    "config.yaml": "out_dir: calls\nkpsc_gt_path: truth.tsv\nkpsc_meta_path: meta.tsv\n"
    "eval_holdout_ids_path: holdout.txt\n",
}


def summary(folder, changes):
    for name, content in (GOOD | changes).items():
        if content is not None:
            write(folder / name, content)
    return command("summary", folder / "config.yaml", "--out", folder / "out")


def test_the_unchanged_files_are_good(tmp_path):
    assert summary(tmp_path, {}).exit_code == 0
    assert (tmp_path / "out" / "evaluation.txt").is_file()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (TRUTH, None, "no such file"),
        (TRUTH, "", "the file is empty"),
        (TRUTH, "sample_id\tblaSHV\n", "the table has no rows"),
        (TRUTH, "id\tblaSHV\nS1\t1\n", "no header with a column sample_id"),
        (TRUTH, "sample_id\tblaSHV\tBLASHV\nS1\t1\t2\n", "header: the column 'blashv' occurs more than once"),
        (TRUTH, "sample_id\tblaSHV\nS1\tyes\n", "line 2, column blaSHV: 'yes' is not a number"),
        (TRUTH, "sample_id\tblaSHV\nS1\t０\n", "line 2, column blaSHV: '０' is not a number"),
        (TRUTH, "sample_id\tblaSHV\nS1\t1\nTotal\t1\n", "line 3, column sample_id: 'Total' looks like a row of totals"),
        (TRUTH, "ERR1\t1\nsample_id\tblaSHV\nS1\t1\n", r"line 1: 'ERR1\t1' looks like a sample, but the header is on"),
        (TRUTH, gzip.compress(GOOD[TRUTH].encode(), mtime=0)[:-9], "cannot be read"),
        (TRUTH, workbook([["sample_id"]]).replace(b"Content_Types", b"Content_Typos"), "the workbook cannot be read"),
        (TRUTH, b"\xd0\xcf\x11\xe0", "old .xls workbook"),
        (TRUTH, b"sample_id\n\x81\xff\n", "not UTF-8, UTF-16 or Windows text"),
        (CALLS, "Title\n\n" + HEADER + "\nS1\t1.5\t1\n", "line 5, column blaSHV: '1.5' is not a whole number"),
        (CALLS, HEADER + "S1\t-2\t1\n", "line 2, column blaSHV: '-2' is not a whole number"),
        (CALLS, HEADER + "S1\t1\tinf\n", "line 2, column crr_blaSHV: 'inf' is not a finite number"),
        (CALLS, HEADER + "S1\t1\t1,234\n", "line 2, column crr_blaSHV: '1,234' could be a decimal or thousands"),
        (CALLS, HEADER + "\t1\t1\n", "line 2, column sample_id: '' is no sample identifier"),
        (CALLS, HEADER + "S1\t1\t1\nS2\t1\n", r"line 3: 2 cells where the header has 3: 'S2\t1'"),
        (CALLS, "sample_id,blaSHV,crr_blaSHV\nS1,1,0,9\n", "line 2: 4 cells where the header has 3: 'S1,1,0,9'"),
        (CALLS, HEADER + 'S1\t1\t"1\nS2\t1\t1\n', "line 2: a quotation mark is not closed"),
        (CALLS, HEADER + "S1\t1\t1\nsample_id\tcrr_blaSHV\tblaSHV\n", "line 3: the header is repeated with its"),
        (CALLS, HEADER + "S1\t1\t1\nS1\t2\t1\n", "lines 2 and 3: the rows for sample 'S1' disagree: blaSHV is '1' and"),
        (SEGMENTS, "sample_id\tchrom\tx0\nS1\ta\t0\n", "header: no column cn"),
        (SEGMENTS, "sample_id\tchrom\tx0\tcn\nS1\ta\t1.200\t1\n", "line 2, column x0: '1.200' is not a position"),
        (SEGMENTS, "sample_id\tchrom\tx0\tcn\nS1\ta\t7\t1\nS1\ta\t7\t2\n", "x0 7: the rows for sample 'S1' disagree"),
        ("meta.tsv", "id\tcountry\nS1\tPeru\n", "no header with a column sample_id"),
        ("holdout.txt", "My holdout\nS1\n", "line 1, column sample_id: 'My holdout' looks like a title"),
        ("holdout.txt", "S1\nsample_id\nS2\n", "line 1: 'S1' looks like a sample, but the header is on line 2"),
        ("holdout.txt", "S1,2019\nS2,2020\n", "line 1, column sample_id: 'S1,2019' looks like several columns"),
        ("holdout.txt", "S1\nS2".encode("utf_16_le"), "control character"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, name, content, message):
    result = summary(tmp_path, {name: content})
    assert (result.exit_code, result.stdout) == (2, "")
    assert str(tmp_path / name) in result.stderr
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_calls_folder_must_hold_one_of_each_table(tmp_path):
    write(tmp_path / "notes.txt", "Nothing yet")
    (spec,) = one_tier_study(None, calls=tmp_path, amrfinder=tmp_path / "truth.tsv").runs()
    with pytest.raises(InputError, match=r"holds neither gene_calls\.tsv"):
        call_tables_in(spec)
    write(tmp_path / "gene_calls.csv", GOOD[CALLS])
    assert list(call_tables_in(spec)) == ["chromosomal"]
    write(tmp_path / "gene_calls.txt", GOOD[CALLS])
    with pytest.raises(InputError, match=r"could each be gene_calls\.tsv"):
        call_tables_in(spec)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_refused_without_waiting_on_it(tmp_path):
    os.mkfifo(tmp_path / "hits.tsv")
    with pytest.raises(InputError, match="this is a pipe"):
        copies_of("blaKPC", tmp_path / "hits.tsv")


# The malformed last line shows that reading stops at the limit.
MANY_HITS = "".join(
    "\t".join(map(str, row)) + "\n" for row in [hit("", ""), *(hit("a", n).values() for n in range(50))]
)


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("hits.MAX_HIT_ROWS", MANY_HITS + "malformed", "limit of 20 rows"),
        ("hits.MAX_SAMPLES", MANY_HITS + "malformed", "limit of 20 samples"),
        ("table.MAX_LINE_CHARACTERS", "x" * 100, "limit of 20 characters"),
        ("table.MAX_WORKBOOK_BYTES", workbook([["sample_id"]]), "unpacks to over the limit"),
        ("freshness.MAX_FILE_BYTES", GOOD[TRUTH], "the file is over the limit"),
    ],
    ids=["hits", "samples", "line", "workbook", "bytes"],
)
def test_limits(tmp_path, monkeypatch, limit, content, message):
    monkeypatch.setattr(f"evalkit.inputs.{limit}", 20)
    monkeypatch.setattr("evalkit.inputs.table.CHUNK_CHARACTERS", 200)
    with pytest.raises(InputError, match=message):
        copies_of("blaKPC", write(tmp_path / "input.tsv", content))


def test_row_limits_are_exact_and_parquet_is_refused_on_opening(tmp_path, monkeypatch):
    path = write(tmp_path / "list.tsv", "sample_id\nS1\nS2\n")
    assert len(Table(path, ["sample_id"], max_rows=2).read({"id": ["sample_id"]})) == 2
    with pytest.raises(InputError, match="limit of 1 rows"):
        Table(path, ["sample_id"], max_rows=1).read({"id": ["sample_id"]})
    monkeypatch.setattr("evalkit.inputs.segments.MAX_SEGMENT_ROWS", 1)
    with pytest.raises(InputError, match="limit of 1 rows"):
        read_segments(write(tmp_path / "segments.parquet", parquet(table("sample_id\nS1\nS2"))))


def test_the_cache_goes_by_content_and_not_by_size_or_time(tmp_path):
    path = write(tmp_path / "list.txt", "S1\n")
    before, first = path.stat(), read_list(path).rows
    first.loc[:, "sample_id"] = "edited"
    assert read_list(path).rows["sample_id"].tolist() == ["S1"]
    os.utime(write(path, "S2\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_list(path).rows["sample_id"].tolist() == ["S2"]


def test_the_cache_notices_a_file_added_to_a_folder(tmp_path):
    write(tmp_path / "A.tsv", [hit("blaKPC")])
    assert copies_of("blaKPC", tmp_path) == {"A": 1}
    write(tmp_path / "B.tsv", [hit("fosA")])
    assert copies_of("blaKPC", tmp_path) == {"A": 1, "B": 0}
