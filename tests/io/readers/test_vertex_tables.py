"""Attribute, feature and label tables, as pandas and spreadsheets write them."""

import numpy as np
import pandas as pd
import pytest

import dgc
from dgc.io.readers.labels import read_label_file
from dgc.summary.label_alignment import read_labeling

BLOCK_LABELS = np.arange(24) // 12
ATTRIBUTE_FRAME = pd.DataFrame(
    {
        ("body", "age"): np.arange(24) + 20,
        ("body", "kg"): np.arange(24) * 1.5 + 50,
        ("home", "town"): np.array(["St Ives", "Évry"])[BLOCK_LABELS],
    }
)
CSV_ROWS = ATTRIBUTE_FRAME.to_csv(header=False)


@pytest.fixture
def write_csv(tmp_path):
    def write_text(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return write_text


def get_enriched_attributes(attributes):
    summary = dgc.summarize(np.equal.outer(BLOCK_LABELS, BLOCK_LABELS), BLOCK_LABELS)
    rows = dgc.describe_blocks(summary, attributes=attributes).rows
    return [{trait.attribute: (trait.value, trait.inside) for trait in row.traits} for row in rows]


@pytest.mark.parametrize(
    "read", [get_enriched_attributes, dgc.read_features, read_labeling, dgc.kernel_graph]
)
@pytest.mark.parametrize(
    "text",
    [
        ATTRIBUTE_FRAME.to_csv(),
        ATTRIBUTE_FRAME.rename_axis("id").to_csv(),
        ATTRIBUTE_FRAME.rename_axis(columns=["kind", "what"]).to_csv(),
        ATTRIBUTE_FRAME[["home"]].to_csv(),
        "id,age,kg,town\n,years,kg,\n" + CSV_ROWS,
        "id,age,kg,town\n,-,-,\n" + CSV_ROWS,
        "id,age,kg,town\nunit,years,kg,name\n" + CSV_ROWS,
        ",body,,home\nid,age,kg,town\n" + CSV_ROWS,
    ],
    ids=lambda text: "/".join(text.splitlines()[:2]),
)
def test_second_header_row_is_rejected(write_csv, read, text):
    with pytest.raises(dgc.InputError, match=r"line 2: .* second row of the header"):
        read(write_csv(text))


def test_text_in_first_data_row_is_not_a_header(write_csv):
    rows = CSV_ROWS.replace("0,20,50.0", "0,unknown,unknown", 1)
    assert get_enriched_attributes(write_csv("id,age,kg,town\n" + rows))[0]["age"] == (None, 26)


def test_multiindex_column_levels_are_joined():
    frame = ATTRIBUTE_FRAME.rename_axis("id").reset_index()[::-1].reset_index(drop=True)
    assert get_enriched_attributes(frame)[0]["home town"] == ("St Ives", 1)
    assert dgc.read_features(frame).names[:2] == ("body age", "body kg")


def test_single_column_frame_keeps_name_and_first_row(write_csv):
    path = write_csv(ATTRIBUTE_FRAME["home"].to_csv())
    assert get_enriched_attributes(path) == [{"town": ("St Ives", 1)}, {"town": ("Évry", 1)}]
    assert read_labeling(path).vertices.ids.tolist() == list(range(24))


def test_first_point_with_missing_value_is_not_a_header(write_csv):
    with pytest.raises(dgc.InputError, match=r"line 1: .* missing"):
        dgc.kernel_graph(write_csv(",3.5\n1.5,2.5\n2.5,4.5\n"))


def test_categories_are_normalized_for_whitespace_and_unicode(write_csv):
    rows = CSV_ROWS.replace("St ", "St\N{NO-BREAK SPACE}", 1).replace("É", "E\u0301", 1)
    path = write_csv("id,age,kg,town\n" + rows)
    assert [attributes["town"] for attributes in get_enriched_attributes(path)] == [
        ("St Ives", 1),
        ("Évry", 1),
    ]
    assert dgc.read_features(path).names[2:] == ("town=St Ives", "town=Évry")


def test_last_column_may_be_mostly_empty(write_csv):
    rows = "".join(f"{i},{i + 20},{'new' * (i < 3)}\n" for i in range(24))
    assert dgc.read_features(write_csv("id,age,note\n" + rows)).names == ("age", "note=new")
    table = read_label_file(write_csv("id,label\na,left\nb,right\nc,\nd,\ne,\nf,\ng,\n"))
    assert table.get_strings(table.find_column("label")).tolist() == ["left", "right", *[""] * 5]


def test_unmatched_ids_error_shows_examples(write_csv):
    with pytest.raises(dgc.InputError, match=r"is '0\.0', and the graph's is 0\."):
        get_enriched_attributes(write_csv("id,age\n0.0,20\n1.0,21\n"))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("id,block\na,10.0\nb,2.0\nc,2\n", [10, 2, 2]),
        ("id,block\na,1.1\nb,1.10\nc,01\n", ["1.1", "1.10", "01"]),
        ("id,block\na,NA\nb,EU\nc,EU\n", ["NA", "EU", "EU"]),
        ("person,team\nann,red\nbo,red\ncy,red\n", ["red"] * 3),
    ],
)
def test_labels_are_parsed_as_integers_or_strings(write_csv, text, labels):
    assert read_labeling(write_csv(text)).values.tolist() == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,block\n1,0\n2,NA\n3,1\n", "line 3: a label is missing"),
        ("id,block\n1,\n2,\n3,\n", "line 2: a label is missing"),
        ("id,block\na,\nb,\nc,\n", "line 2: a label is missing"),
        ("id,block\n,red\n,blue\n", "line 2: an id is empty"),
        ("id,block\n", "no rows"),
    ],
)
def test_missing_labels_are_rejected(write_csv, text, message):
    with pytest.raises(dgc.InputError, match=message):
        read_labeling(write_csv(text))


@pytest.mark.parametrize("opening_fence", ["```", "```csv"])
@pytest.mark.parametrize("trailing_newlines", ["", "\n", "\r\n\r\n"])
def test_markdown_fence_is_not_a_feature_row(tmp_path, opening_fence, trailing_newlines):
    rows = "".join(f"v{index},{20 + index},{index / 7:.3f}\n" for index in range(30))
    path = tmp_path / "features.csv"
    path.write_text(f"{opening_fence}\nid,age,score\n{rows}```{trailing_newlines}")
    features = dgc.read_features(path)
    assert features.ids.tolist() == [f"v{index}" for index in range(30)]
    assert features.names == ("age", "score")
