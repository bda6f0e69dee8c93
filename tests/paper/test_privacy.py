import pandas as pd
import pytest

from evalkit.paper.privacy import Pseudonyms
from evalkit.report.pages import Block
from tests.studies import build, files_of, isolates

NAMES = ["12", "ERR123456", "SAMEA104027", "ward3_Smith", "ward3_Smith2", "Pat&Co-7"]


def pseudonyms(folder, **keys):
    return Pseudonyms(build(folder, files_of(isolates(len(NAMES)).assign(sample_id=NAMES)), **keys))


@pytest.fixture
def hidden(tmp_path):
    return pseudonyms(tmp_path)


def test_only_public_accessions_keep_their_names(hidden):
    shown = hidden.in_table(pd.DataFrame({"sample_id": NAMES}))["sample_id"].tolist()
    assert shown == ["isolate 1", "ERR123456", "SAMEA104027", "isolate 3", "isolate 4", "isolate 2"]


def test_a_study_may_allow_every_name(tmp_path):
    assert pseudonyms(tmp_path, name_samples=True).in_text("ward3_Smith") == "ward3_Smith"


def test_names_go_from_text_and_counts_stay(hidden):
    assert hidden.in_text("12 calls: ward3_Smith2, ward3_Smith.bam") == "12 calls: isolate 4, isolate 3.bam"


def test_names_go_from_a_pandas_table_even_where_they_are_numbers(hidden):
    table = pd.DataFrame({"sample_id": ["12", "Pat&Co-7"], "count": [12, 1], "twin": ["ward3_Smith", ""]})
    block = hidden.in_block(Block("output", table.to_html() + '<a title="ward3_Smith"></a><!-- ward3_Smith -->'))
    assert block.text.split()[3:] == ["0", "isolate", "1", "12", "isolate", "3", "1", "isolate", "2", "1"]
    assert "Smith" not in block.content


def test_a_figure_that_draws_a_private_name_is_left_out(hidden):
    figure = Block("figure", image="data:image/png;base64,AAAA", files=("a.pdf",), words="depth ward3_Smith")
    assert (hidden.in_block(figure).image, hidden.in_block(figure).files) == ("", ())
    public = Block("figure", image="data:image/png;base64,AAAA", words="depth ERR123456")
    assert hidden.in_block(public) == public
