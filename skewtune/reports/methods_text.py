"""Methods paragraphs, and the TRIPOD+AI items that a run can fill in."""

from collections.abc import Iterable, Sequence

from skewtune.messages import format_count
from skewtune.reports.text import (
    METRIC_TITLES,
    SELECTOR_NAMES,
    PlainData,
    format_interval,
    join_phrases,
)

_CLASSIFIER_DESCRIPTIONS = {
    "knn": "3-nearest neighbours",
    "nb": "Gaussian naive Bayes",
    "logistic": "L2-penalised logistic regression",
    "ridge": "a ridge classifier whose penalty was tuned on its training rows",
    "elastic-net": "elastic-net logistic regression with a tuned penalty",
    "tree": "a decision tree",
    "forest": "a random forest of 100 trees",
    "svm": "a support vector machine with a radial kernel",
    "c50": "a C5.0 tree",
}
_RULE_DESCRIPTIONS = {
    "mcc": "the threshold with the highest expected Matthews correlation coefficient (MCC)",
    "balanced": "a threshold at the class prevalence",
    "method": "the classifier's own decision rule",
}
_MEASURES = (
    "Discrimination was measured by the area under the ROC curve (AUC) and average precision; "
    "calibration by a calibration curve, its slope and calibration-in-the-large; and clinical "
    "utility by decision-curve analysis."
)
_NESTED_INTERVALS = (
    "The AUC was averaged over folds; other metrics were computed from the pooled predictions of "
    "each repeat, then averaged. The 95% intervals use Nadeau and Bengio's variance correction for "
    "overlapping folds, in Wilson's form for bounded metrics."
)
_MACRO_AVERAGES = "With several classes, metrics are macro averages, except accuracy and the MCC."

#: The item's number, its topic and the text.
type ChecklistItem = tuple[str, str, str]


def write_fit_methods(report: PlainData) -> str:
    dataset, pipeline = report["dataset"], report["pipeline"]
    return _join_sentences(
        f"We developed a model of {dataset['target']} from {_describe_samples(dataset)}.",
        _describe_model(pipeline),
        _describe_preprocessing(dataset, pipeline["settings"], _get_selection(report)),
        _describe_decision(pipeline["settings"]),
        _describe_resampling([dataset], report["design"]),
        _MEASURES,
        len(dataset["classes"]) > 2 and _MACRO_AVERAGES,
        _NESTED_INTERVALS,
        *_describe_extra_analyses(report),
        "The final model was fitted to all samples.",
        _describe_software(report["design"]),
    )


def write_validation_methods(report: PlainData) -> str:
    dataset, development, overlap = report["dataset"], report["development"], report["overlap"]
    unit = "samples" if dataset["group_column"] is None else f"values of {dataset['group_column']}"
    return _join_sentences(
        f"The model, developed on {format_count(sum(development['class_sizes']), 'sample')} of "
        f"{development['name']}, was applied to {_describe_samples(dataset)} of {dataset['name']}, "
        "without refitting, recalibration or a change of threshold.",
        overlap["is_checked"]
        and "Samples were compared with the training samples by hashes of their feature values; "
        f"{overlap['excluded_count']:,} matched and were excluded.",
        _MEASURES,
        len(dataset["classes"]) > 2 and _MACRO_AVERAGES,
        f"The 95% intervals come from a jackknife over {unit}, in Wilson's form for bounded "
        "metrics.",
        *_describe_extra_analyses(report),
        _describe_software(report["design"]),
    )


def write_comparison_methods(report: PlainData) -> str:
    tables, design = report["tables"], report["design"]
    datasets = [table["dataset"] for table in tables]
    paired, alone = report["paired_methods"], report["standalone_methods"]
    classifiers = [_CLASSIFIER_DESCRIPTIONS.get(text, text) for text in report["classifiers"]]
    selection = max((table["selection"] for table in tables), key=lambda each: each["panel_size"])
    return _join_sentences(
        f"We compared {join_phrases(paired)}, each with {join_phrases(classifiers)}"
        + (f", and also {join_phrases(alone)}." if alone else "."),
        _describe_preprocessing(datasets[0], report["settings"], selection),
        _describe_decision(report["settings"]),
        _describe_resampling(datasets, design),
        any(len(dataset["classes"]) > 2 for dataset in datasets) and _MACRO_AVERAGES,
        _NESTED_INTERVALS,
        f"On the same folds, each pipeline's {METRIC_TITLES[report['metric']]} was compared with "
        "that of no correction and with that of the best pipeline, by the corrected resampled "
        "t-test (two-sided, at 0.05) with Holm's adjustment.",
        report["ranking"]
        and "Across tables, ranks were compared by Friedman's and Nemenyi's tests.",
        *(_describe_extra_analyses(tables[0]) if len(tables) == 1 else ()),
        _describe_software(design),
    )


def list_fit_items(report: PlainData) -> list[ChecklistItem]:
    dataset, pipeline, settings = (
        report["dataset"],
        report["pipeline"],
        report["pipeline"]["settings"],
    )
    threshold = pipeline["threshold"]
    checks = [finding["message"] for finding in dataset["findings"]]
    items = [
        ("7", "Data preparation", " ".join(checks) or "The leakage checks changed nothing."),
        ("9a", "Predictors", f"{dataset['feature_count']:,} candidates."),
        ("12a", "Use of the data", _describe_resampling([dataset], report["design"])),
        (
            "12b",
            "Handling of predictors",
            _describe_preprocessing(dataset, settings, _get_selection(report)),
        ),
        ("12c", "Model building", _describe_model(pipeline)),
        (
            "13",
            "Class imbalance",
            f"Method {settings['method']}: {pipeline['method_description']}. Probabilities were "
            "calibrated on real samples, at the table's class frequencies.",
        ),
        (
            "15",
            "Model output",
            _join_sentences(
                "A probability for each class, and a class.",
                _describe_decision(settings),
                threshold is not None and f"The final threshold is {threshold:.3g}.",
            ),
        ),
        ("21", "Participants and events", f"{_describe_samples(dataset)}."),
        (
            "22",
            "Model specification",
            f"model.skops holds the whole model, which uses "
            f"{format_count(pipeline['selected_count'], 'feature')}; skewtune predict applies it.",
        ),
    ]
    return _merge_items(items, report)


def list_validation_items(report: PlainData) -> list[ChecklistItem]:
    shift = report["shift"]
    items = [
        ("12f", "Model updating", "None."),
        ("12g", "Predictions", "Computed by skewtune validate from the saved model file."),
        ("20a", "Participants", f"{_describe_samples(report['dataset'])}."),
        (
            "20c",
            "Comparison with the development data",
            f"{shift['shifted_count']:,} of {format_count(shift['feature_count'], 'feature')} "
            "shifted from the training distribution.",
        ),
    ]
    return _merge_items(items, report)


def _merge_items(items: list[ChecklistItem], report: PlainData) -> list[ChecklistItem]:
    """Add the items that development and validation share, and sort by number."""
    dataset, scores = report["dataset"], report["performance"]["scores"]
    metrics = ("auc", "sensitivity", "specificity", "calibration_slope", "calibration_intercept")
    figures = "; ".join(f"{METRIC_TITLES[m]} {format_interval(scores[m])}" for m in metrics)
    missing = f"{dataset['missing_share']:.2%} of the cells were missing, and were imputed."
    items += [
        ("8a", "Outcome", f"{dataset['target']}: {join_phrases(dataset['classes'], 'or')}."),
        ("11", "Missing data", missing if dataset["missing_share"] else "No cell was missing."),
        ("12e", "Performance measures", _MEASURES),
        ("18f", "Software", _describe_software(report["design"])),
        ("23a", "Performance", f"{figures}."),
    ]
    if columns := [each["column"] for each in report["subgroups"]]:
        items.append(("14", "Fairness", f"Performance is given by {join_phrases(columns)}."))
    if report["confounders"]:
        within = "; ".join(
            f"within {each['column']}, AUC {format_interval(each['within']['auc'])}"
            for each in report["confounders"]
        )
        items.append(("23b", "Heterogeneity", f"{within[0].upper()}{within[1:]}."))
    return sorted(items, key=lambda item: (int(item[0].rstrip("abcdefg")), item[0]))


def _get_selection(report: PlainData) -> PlainData:
    pipeline, settings = report["pipeline"], report["pipeline"]["settings"]
    size = (pipeline["selected_count"] - len(settings["covariates"])) * pipeline["uses_selector"]
    return {"selector": settings["selector"], "panel_size": size, "label": None}


def _describe_samples(dataset: PlainData) -> str:
    sizes = zip(dataset["classes"], dataset["class_sizes"], strict=True)
    groups = dataset["group_column"] and (
        f", in {dataset['group_count']:,} groups by {dataset['group_column']}"
    )
    return (
        f"{format_count(dataset['sample_count'], 'sample')} "
        f"({', '.join(f'{name}: {size:,}' for name, size in sizes)}{groups or ''})"
    )


def _describe_model(pipeline: PlainData) -> str:
    name = pipeline["settings"]["classifier"]
    sentence = f"The model was {pipeline['method_description']}."
    if pipeline["takes_classifier"]:
        classifier = _CLASSIFIER_DESCRIPTIONS.get(name, name)
        sentence = f"The classifier was {classifier}, with {pipeline['method_description']}."
    members = [
        f"{member['classifier']} on {member['features']} features ({member['weight']:.2f})"
        for member in pipeline["members"]
    ]
    tuned = [f"{key} = {value:.4g}" for key, value in pipeline["tuned_parameters"].items()]
    return _join_sentences(
        sentence,
        members and f"Its final members, weighted on inner folds, were {join_phrases(members)}.",
        tuned and f"For the final model, tuning on inner folds chose {join_phrases(tuned)}.",
    )


def _describe_preprocessing(dataset: PlainData, settings: PlainData, selection: PlainData) -> str:
    """``selection`` has the ``selector``, the ``panel_size`` or 0, and a pipeline's ``label``."""
    selector = SELECTOR_NAMES[selection["selector"]]
    sentence = f"A panel of {selection['panel_size']:,} features was chosen by {selector}"
    if settings["n_features"] == "minimal":
        sentence = (
            f"Features were ranked by {selector}, and the smallest panel whose inner-fold Brier "
            "score was within one standard error of the best was kept"
        )
    elif selection["label"]:
        sentence += f" (for {selection['label']})"
    return _join_sentences(
        dataset["assay"],
        dataset["missing_share"] and "Missing values were imputed.",
        "Any categories were encoded, and numbers were standardised.",
        (selection["panel_size"] or settings["n_features"] == "minimal") and f"{sentence}.",
        settings["covariates"] and f"Every model included {join_phrases(settings['covariates'])}.",
    )


def _describe_decision(settings: PlainData) -> str:
    rule = _RULE_DESCRIPTIONS[settings["rule"]]
    if settings["method"] == "threshold":
        rule = "the threshold with the highest F1"
    for rate in ("sensitivity", "specificity"):
        if settings[rate]:
            rule = f"the threshold that reached a {rate} of {settings[rate]:g}"
    return (
        "Probabilities were calibrated by Platt's scaling on samples held out in inner folds, and "
        f"classes were assigned by {rule}."
    )


def _describe_resampling(datasets: Sequence[PlainData], design: PlainData) -> str:
    groups = sorted({each["group_column"] for each in datasets} - {None})
    folds = join_phrases(map(str, design["fold_counts"]), "or")
    repeats = f" repeated {design['repeats']} times" if design["repeats"] > 1 else ""
    return _join_sentences(
        f"Performance was estimated by stratified {folds}-fold cross-validation{repeats}, with "
        "every step, including preprocessing, selection, resampling, tuning, calibration and the "
        "threshold, fitted on the training part of each fold alone.",
        groups
        and f"Samples that share a value of {join_phrases(groups, 'or')} stayed in one fold.",
    )


def _describe_extra_analyses(report: PlainData) -> Iterable[str]:
    if covariates := report.get("covariates"):
        yield (
            f"The same pipeline on {join_phrases(covariates['columns'])} alone was compared on the "
            "same folds by the corrected resampled t-test."
        )
    if columns := [each["column"] for each in report["confounders"]]:
        yield f"To assess confounding, the AUC was also computed within {join_phrases(columns)}."
    if columns := [each["column"] for each in report["subgroups"]]:
        yield f"Subgroups were defined by {join_phrases(columns)}."
    if permutation := report.get("permutation"):
        yield (
            "The cross-validated AUC was tested against "
            f"{format_count(len(permutation['null_aucs']), 'permutation')} of the labels."
        )


def _describe_software(design: PlainData) -> str:
    versions = dict(design["versions"])
    seed = f" with seed {design['seed']}" if "seed" in design else ""
    return (
        f"The analysis used skewtune {versions.pop('skewtune')}{seed} "
        f"({', '.join(f'{name} {version}' for name, version in versions.items())})."
    )


def _join_sentences(*sentences: object) -> str:
    return " ".join(str(sentence) for sentence in sentences if sentence)
