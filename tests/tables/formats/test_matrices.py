"""Formats with features in rows: GEO, GCT, CLS, cBioPortal, counts, MaxQuant and taxa."""

import numpy as np
import pandas as pd
import pytest

from skewtune.errors import InputError
from skewtune.tables import read_table
from skewtune.tables.new_samples import Schema, read_new_samples
from skewtune.tables.reading import read_unlabelled
from tests.tables.formats.study import (
    DIALECTS,
    GENES,
    LABELS,
    SAMPLES,
    SHEET,
    VALUES,
    assert_predictable,
    assert_study,
    join_rows,
    read_unchecked,
    save_as,
    save_sheet,
)

ROWS = list(zip(GENES, VALUES, strict=True))
ACCESSIONS = [f"GSM{100 + index}" for index in range(12)]
PATIENTS = [f"TCGA-AB-{1000 + index}" for index in range(12)]
GEO_METADATA = join_rows(
    ["!Series_title", '"A study; with, separators"'],
    [],
    ["!Sample_title", *SAMPLES],
    ["!Sample_geo_accession", *ACCESSIONS],
    ["!Sample_organism_ch1", *['"Homo sapiens"'] * 12],
    # The last samples lack a characteristic, so their others move up a line.
    ["!Sample_characteristics_ch1", *[f"age: {40 + n}" for n in range(9)], *["Tissue: normal"] * 3],
    [
        "!Sample_characteristics_ch1",
        *[f"tissue: {label}" for label in LABELS[:9]],
        *["run: 1:2"] * 3,
    ],
    ["!Sample_characteristics_ch1", *["run: 1:1"] * 9, '""'],
    ["!series_matrix_table_begin"],
    ["ID_REF", *ACCESSIONS],
)
GEO = GEO_METADATA + join_rows(*([gene, *row] for gene, row in ROWS), ["!series_matrix_table_end"])
GCT = join_rows(
    ["#1.2"],
    [4, 12],
    ["NAME", "Description", *SAMPLES],
    *([gene, "na", *row] for gene, row in ROWS),
)
GCT_3 = join_rows(
    ["#1.3"],
    [4, 12, 2, 2],
    ["id", "symbol", "score", *SAMPLES],
    ["dx", "na", "na", *LABELS],
    ["dose", "na", "na", "-666", *range(11)],
    *([gene, gene.lower(), 7, *row] for gene, row in ROWS),
)
CLINICAL = join_rows(
    ["#Patient Identifier", "Diagnosis", "Status", "Months", "Age"],
    ["#Identifier, unique", "Diagnosis", "Alive or not", "Since diagnosis", "In years"],
    ["#STRING", "STRING", "STRING", "NUMBER", "NUMBER"],
    ["#1", 1, 1, 1, 1],
    ["PATIENT_ID", "DX", "OS_STATUS", "OS_MONTHS", "AGE"],
    [PATIENTS[0], LABELS[0], "0:LIVING", 3.5, "[Not Available]"],
    [PATIENTS[1], LABELS[1], "1:DECEASED", 1.5],
    *([PATIENTS[n], LABELS[n], "0:LIVING", 9.5, 50 + n % 5] for n in range(2, 12)),
)
SPECIES = [f"k__Bacteria|g__G{index // 2}|s__S{index}" for index in range(4)]
MAXQUANT_HEADER = [
    *("Protein IDs", "Gene names", "Peptides", "Intensity", "iBAQ peptides"),
    *(
        f"{quantity} {name}"
        for quantity in ("Peptides", "Intensity", "LFQ intensity")
        for name in SAMPLES
    ),
    *("Only identified by site", "Reverse", "Potential contaminant", "Evidence IDs"),
]
MAXQUANT_ROWS = [
    *([gene, "", 3, 9, 2, *[1] * 12, *(2 * row), *row, "", "", "", "1;2"] for gene, row in ROWS),
    *([f"P{n}", "X", *[1] * 39, *["+" * (flag == n) for flag in range(3)], "3"] for n in range(3)),
]
MAXQUANT = join_rows(MAXQUANT_HEADER, *MAXQUANT_ROWS)
METAPHLAN = join_rows(
    ["#mpa_vJun23_CHOCOPhlAnSGB_202403"],
    ["clade_name", "NCBI_tax_id", *(f"{name}_profile" for name in SAMPLES)],
    ["k__Bacteria", 2, *VALUES.sum(axis=0)],
    ["k__Bacteria|g__G0", "2|5", *VALUES[:2].sum(axis=0)],
    ["k__Bacteria|g__G1", "2|6", *VALUES[2:].sum(axis=0)],
    *([name, "2|5|7", *row] for name, row in zip(SPECIES, VALUES, strict=True)),
    [SPECIES[0] + "|t__SGB1", "2|5|7|", *VALUES[0]],
)
OTUS = ["4479946", "145205", "9", "New.0"]
#: Each file's text and feature names. All are read with `SHEET`.
MATRICES = {
    "geo": (GEO, GENES),
    "gct": (GCT, GENES),
    "gct 1.3": (GCT_3, GENES),
    "cbioportal": (
        join_rows(
            ["Hugo_Symbol", "Entrez_Gene_Id", *SAMPLES],
            *([gene.replace("MYC", ""), 4608 + n, *row] for n, (gene, row) in enumerate(ROWS)),
        ),
        ["TP53", "4609", "HLA-A", "KRAS"],
    ),
    "featurecounts": (
        join_rows(
            ['# Program:featureCounts v2.0.6; Command:"featureCounts" "-a" "genes.gtf"'],
            ["Geneid", "Chr", "Start", "End", "Strand", "Length", "gene_name"]
            + [f"/data/run{n % 2}/{name}/Aligned.out.bam" for n, name in enumerate(SAMPLES)],
            *([gene, "1;1", "5;9", "7;20", "+;+", 15, gene.lower(), *row] for gene, row in ROWS),
        ),
        GENES,
    ),
    "htseq": (
        join_rows(
            ["", *SAMPLES],
            *([name, *[9] * 12] for name in ("__no_feature", "N_unmapped")),
            *([gene, *row] for gene, row in ROWS),
            ["__too_low_aQual", *[0] * 12],
        ),
        GENES,
    ),
    "maxquant": (MAXQUANT, GENES),
    "maxquant through R": (
        join_rows([name.replace(" ", ".") for name in MAXQUANT_HEADER], *MAXQUANT_ROWS),
        GENES,
    ),
    "qiime": (
        join_rows(
            ["# Constructed from biom file"],
            ["#OTU ID", *SAMPLES, "taxonomy"],
            *([otu, *row, "k__Bacteria; p__; c__"] for otu, row in zip(OTUS, VALUES, strict=True)),
        ),
        OTUS,
    ),
    "metaphlan": (METAPHLAN, SPECIES),
    "metaphlan 2": (
        join_rows(
            ["ID", *SAMPLES],
            ["#SampleID", *["Metaphlan2_Analysis"] * 12],
            *([name, *row] for name, row in zip(SPECIES, VALUES, strict=True)),
        ),
        SPECIES,
    ),
    "metaboanalyst": (
        join_rows(["Sample", *SAMPLES], ["Label", *LABELS], *([gene, *row] for gene, row in ROWS)),
        GENES,
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", MATRICES)
def test_matrix_is_read_in_every_dialect(tmp_path, name, dialect):
    text, features = MATRICES[name]
    path = save_as(tmp_path, "matrix.txt", text, dialect)
    assert_study(read_unchecked(path, labels=save_sheet(tmp_path)), features=features)


@pytest.mark.parametrize("name", MATRICES)
def test_matrix_is_read_alone_and_for_prediction(tmp_path, name):
    text, features = MATRICES[name]
    path = save_as(tmp_path, "matrix.txt", text)
    samples = read_unlabelled(path)
    assert (samples.orientation, list(samples.features)) == ("genes-in-rows", features)
    np.testing.assert_array_equal(samples.features, VALUES.T)
    assert_predictable(read_unchecked(path, labels=save_sheet(tmp_path)), path)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_geo_characteristics_are_collected_by_key(tmp_path, dialect):
    table = read_unchecked(save_as(tmp_path, "series.txt", GEO, dialect), target="tissue")
    assert_study(table, ids=ACCESSIONS)
    assert list(table.sheet) == ["geo_accession", "age", "Tissue", "run", "title"]
    assert list(table.sheet["age"].fillna("?")[7:]) == ["47", "48", "?", "?", "?"]
    assert list(table.sheet["run"]) == ["1:1"] * 9 + ["1:2"] * 3


def test_geo_series_is_sheet_of_count_file(tmp_path):
    series = save_as(tmp_path, "series.txt", GEO_METADATA + "!series_matrix_table_end\n")
    counts = save_as(tmp_path, "counts.txt", MATRICES["htseq"][0])
    assert_study(read_unchecked(counts, labels=series, target="tissue"))
    with pytest.raises(InputError, match=r"no measurements.*--labels series.txt"):
        read_unchecked(series, target="tissue")


def test_external_sheet_keeps_embedded_columns(tmp_path):
    path, sheet = save_as(tmp_path, "series.txt", GEO), save_sheet(tmp_path, SHEET[:-1])
    table = read_unchecked(path, labels=sheet, skip_unlabelled=True, drop=ACCESSIONS[1])
    assert list(table.labels) == LABELS[2:]
    assert list(table.sheet["age"][:2]) == ["42", "43"]


def test_gct_column_metadata_is_sheet(tmp_path):
    table = read_unchecked(save_as(tmp_path, "m.gct", GCT_3), target="dx")
    assert_study(table)
    assert list(table.sheet["dose"].fillna("?")[:2]) == ["?", "0"]


def test_truncated_gct_is_rejected(tmp_path):
    with pytest.raises(InputError, match="declares 4 features and 12 samples, but has 3 and 12"):
        read_unlabelled(save_as(tmp_path, "m.gct", GCT[: GCT.index("KRAS")]))


def format_cls(names, tumour, normal, labels=LABELS):
    codes = [tumour if label == "tumour" else normal for label in labels]
    return join_rows([12, 2, 1], ["#", *names.split()], codes)


@pytest.mark.parametrize(
    "text",
    [
        format_cls("tumour normal", 0, 1).replace("\t", " "),
        format_cls("normal tumour", 1, 0),
        format_cls("tumour normal", 1, 2),
        format_cls("normal tumour", "tumour", "normal"),
        format_cls("tumour normal", "T", "N").replace("#\t", "#"),
    ],
    ids=["indices", "indices out of order", "from 1", "names", "symbols"],
)
@pytest.mark.parametrize("dialect", ["original", "windows", "padded"])
def test_cls_label_forms(tmp_path, text, dialect):
    labels = save_as(tmp_path, "m.cls", text, dialect)
    assert_study(read_unchecked(save_as(tmp_path, "m.gct", GCT), labels=labels))


def test_cls_labels_stay_aligned_after_drop(tmp_path):
    labels = save_as(tmp_path, "m.cls", format_cls("tumour normal", 0, 1))
    table = read_unchecked(save_as(tmp_path, "m.gct", GCT), labels=labels, drop="S2", target="dx")
    assert (table.labels.name, list(table.labels)) == ("dx", LABELS[:1] + LABELS[2:])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_cls("tumour normal", 0, 1, sorted(LABELS)), "to GSEA, but 'normal', 'tumour' to"),
        (format_cls("tumour normal", 0, 1, LABELS[1:]), "declares 12 samples.*11 labels"),
        ("3 2 1\n# a b\n0 1 1\n", "3 labels, but m.gct has 12 sample columns"),
        ("#numeric\n#age\n1 2 3\n", "continuous"),
    ],
    ids=["ambiguous", "truncated", "other matrix", "continuous"],
)
def test_invalid_cls_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_unchecked(save_as(tmp_path, "m.gct", GCT), labels=save_as(tmp_path, "m.cls", text))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_cbioportal_clinical_excludes_survival_outcomes(tmp_path, dialect):
    table = read_unchecked(save_as(tmp_path, "clinical.txt", CLINICAL, dialect), target="DX")
    ages = np.array([[np.nan, np.nan, *(50 + n % 5 for n in range(2, 12))]])
    assert_study(table, ids=PATIENTS, features=["AGE"], values=ages)
    assert table.set_aside["OS_MONTHS"] == "survival outcome"


@pytest.mark.parametrize("separator", "-.")
def test_sample_barcodes_join_to_patients(tmp_path, separator):
    barcodes = [f"{patient}-01A" for patient in PATIENTS[:11]] + [PATIENTS[1] + "-06"]
    barcodes = [barcode.replace("-", separator) for barcode in barcodes]
    text = join_rows(["Hugo_Symbol", *barcodes], *([gene, *row] for gene, row in ROWS))
    clinical = save_as(tmp_path, "clinical.txt", CLINICAL)
    table = read_table(save_as(tmp_path, "mrna.txt", text), labels=clinical, target="DX")
    assert_study(table, ids=barcodes)
    assert list(pd.factorize(table.groups)[0]) == [*range(11), 1]


def test_maxquant_layer_selects_quantity(tmp_path):
    path = save_as(tmp_path, "proteinGroups.txt", MAXQUANT.replace("1;2", "1;" * 70_000))
    ids = [f"Intensity.{name}" for name in SAMPLES]
    sheet = save_sheet(tmp_path, pd.DataFrame({"sample": ids, "dx": LABELS}))
    with pytest.raises(InputError, match="Give --layer 'Intensity'"):
        read_unchecked(path, labels=sheet)
    table = read_unchecked(path, labels=sheet, layer="Intensity")
    assert_study(table, ids=ids, values=2 * VALUES)
    assert_predictable(table, path)
    with pytest.raises(InputError, match=r"no layer 'iBAQ'.*'LFQ intensity', 'Intensity'"):
        read_unlabelled(path, layer="iBAQ")


def test_maxquant_is_recognised_in_parquet(tmp_path):
    pd.DataFrame(MAXQUANT_ROWS, columns=MAXQUANT_HEADER).to_parquet(tmp_path / "m.parquet")
    assert_study(read_unchecked(tmp_path / "m.parquet", labels=save_sheet(tmp_path)))


def test_metaphlan_layer_selects_rank(tmp_path):
    path = save_as(tmp_path, "merged.txt", METAPHLAN)
    genera = read_unlabelled(path, layer="genus").features
    np.testing.assert_array_equal(genera.T, [VALUES[:2].sum(axis=0), VALUES[2:].sum(axis=0)])
    everything = read_unchecked(path, labels=save_sheet(tmp_path), layer="all")
    assert everything.features.shape == (12, 8)
    schema = Schema(list(everything.features), ["k__Bacteria"], {}, None, "dx")
    np.testing.assert_array_equal(read_new_samples(path, schema).features.T, [VALUES.sum(axis=0)])


def test_omitted_taxa_are_zero_in_prediction(tmp_path):
    text = join_rows(
        ["#mpa_vJun23_CHOCOPhlAnSGB_202403"],
        ["#SampleID", "Metaphlan_Analysis"],
        ["#clade_name", "NCBI_tax_id", "relative_abundance", "additional_species"],
        ["k__Bacteria", 2, 100.0],
        [SPECIES[0], "2|5|7", 60.5, "k__Bacteria|s__A,k__Bacteria|s__B"],
        [SPECIES[3], "2|6|9", 39.5, ""],
    )
    path = save_as(tmp_path, "patient7.txt", text)
    features = read_new_samples(path, Schema(SPECIES, SPECIES, {}, None, "dx")).features
    assert features.T.to_dict("list") == {"patient7": [60.5, 0, 0, 39.5]}
    renamed = [name.replace("k__", "d__") for name in SPECIES]
    with pytest.raises(InputError, match="none of the features"):
        read_new_samples(path, Schema(renamed, renamed, {}, None, "dx"))


@pytest.mark.parametrize("id_name", ["#SampleID", "sample-id"])
def test_qiime_metadata_is_sheet(tmp_path, id_name):
    text = join_rows(
        [id_name, "dx", "note"],
        ["#q2:types", "categorical", "categorical"],
        ["# a comment"],
        *zip(SAMPLES, LABELS, strict=True),
    )
    path = save_as(tmp_path, "table.tsv", MATRICES["qiime"][0])
    table = read_unchecked(path, labels=save_as(tmp_path, "map.tsv", text), target="dx")
    assert_study(table, features=OTUS)


def test_semicolons_in_lineages_are_not_delimiter(tmp_path):
    lineages = [f"k__Bacteria;p__P{index};c__" for index in range(4)]
    rows = ([name, *row] for name, row in zip(lineages, VALUES, strict=True))
    path = save_as(tmp_path, "L3.csv", join_rows(["#OTU ID", *SAMPLES], *rows).replace("\t", ","))
    assert_study(read_unchecked(path, labels=save_sheet(tmp_path)), features=lineages)


def test_metaboanalyst_label_row_is_default_target(tmp_path):
    assert_study(read_unchecked(save_as(tmp_path, "m.csv", MATRICES["metaboanalyst"][0])))


def test_late_label_row_suggests_target(tmp_path):
    text = join_rows(["Sample", *SAMPLES], *([gene, *row] for gene, row in ROWS), ["dx", *LABELS])
    path = save_as(tmp_path, "m.txt", text)
    with pytest.raises(InputError, match=r"Row 5 .* give --target 'dx'"):
        read_unlabelled(path)
    assert_study(read_unchecked(path, target="dx"))


def test_htseq_output_without_header_requires_option(tmp_path):
    path = save_as(tmp_path, "counts.txt", "A1BG\t5\t7\nMYC\t0\t9\n__no_feature\t80\t95\n")
    with pytest.raises(InputError, match=r"counts of 'A1BG'.*--no-header"):
        read_unlabelled(path)
    features = read_unlabelled(path, header=False).features
    assert features.to_dict("list") == {"A1BG": [5, 7], "MYC": [0, 9]}


@pytest.mark.parametrize("layout", ["lineages last", "samples in rows"])
def test_rearranged_metaphlan_table_keeps_one_rank(tmp_path, layout):
    profile = pd.read_csv(save_as(tmp_path, "merged.txt", METAPHLAN), sep="\t", skiprows=1)
    profile = profile.drop(columns="NCBI_tax_id")
    if layout == "lineages last":
        profile.iloc[:, np.roll(range(13), -1)].to_csv(tmp_path / "m.csv", index=False)
    else:
        profile.set_index("clade_name").T.to_csv(tmp_path / "m.csv", index_label="sample")
    assert_study(read_unchecked(tmp_path / "m.csv", labels=save_sheet(tmp_path)), features=SPECIES)
