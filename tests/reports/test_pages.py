import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from skewtune import Table, compare, fit_model, validate_model

MARKUP = "<script>$\\x$"
LONG_NAME = "k__Bacteria|p__Firmicutes|c__Clostridia|" * 4
# The text width of A4 paper with 15 mm margins, in CSS pixels.
PRINT_WIDTH = 680


def make_table(seed, class_count):
    """Return a table whose every name is long, is markup, or both."""
    rng, codes = np.random.default_rng(seed), np.arange(120) % class_count
    X = pd.DataFrame(rng.normal(size=(120, 2)) + codes[:, None], columns=[MARKUP, LONG_NAME])
    X[LONG_NAME + MARKUP] = X[LONG_NAME] + rng.normal(0, 0.3, 120)
    X["site" + LONG_NAME] = rng.choice([MARKUP, LONG_NAME], 120)
    labels = np.array([f"{MARKUP}{LONG_NAME[:50]}{code}" for code in codes])
    return Table.from_data(X, labels, groups=np.arange(120) % 60, name=MARKUP + LONG_NAME)


@pytest.fixture(scope="module", params=[2, 4], ids=["two classes", "four classes"])
def pages(request, tmp_path_factory):
    columns = ["site" + LONG_NAME]
    sections = {"batch": columns, "subgroups": columns}
    sections["prevalence"] = 0.001 if request.param == 2 else None
    options = {"covariates": [MARKUP], "permutations": 2, "folds": 2, "repeats": 1, **sections}
    options["execution"] = "local"
    table = make_table(0, request.param)
    model = fit_model(table, classifier="logistic", out=tmp_path_factory.mktemp("fit"), **options)
    results = [
        model.evaluation,
        validate_model(model, make_table(1, request.param), **sections),
        compare(table, methods="class-weights", classifiers="logistic", **options),
    ]
    return [result.to_html() for result in results]


def test_user_text_stays_text(pages):
    for page in pages:
        assert "<script" not in page
        assert "&lt;script&gt;" in page
        plots = [base64.b64decode(text) for text in re.findall(r'src="[^,]*,([^"]*)"', page)]
        assert any(MARKUP in "".join(ElementTree.fromstring(svg).itertext()) for svg in plots)


def test_pages_have_requested_sections_and_no_raw_missing_value(pages):
    for page in pages:
        text = re.sub(r'"data:[^"]*"', "", page)
        assert {"Is it the batch?", "For whom?"} <= set(re.findall(r">([^<]*)</h2>", text))
        assert not re.search(r"\b(nan|None\b[^.]|inf)\b", text)


@pytest.mark.parametrize(("media", "width"), [("screen", 1200), ("print", PRINT_WIDTH)])
def test_no_table_is_clipped(pages, browser_page, media, width):
    browser_page.emulate_media(media=media)
    browser_page.set_viewport_size({"width": width, "height": 900})
    for page in pages:
        browser_page.set_content(page.replace("<details", "<details open"))
        overflows = browser_page.eval_on_selector_all(
            "html, .scroll", "elements => elements.map(e => e.scrollWidth - e.clientWidth)"
        )
        assert len(overflows) > 5
        assert max(overflows) <= 0
