"""The plain summary that opens a report and ends a command's output."""

from collections.abc import Sequence
from dataclasses import dataclass

from skewtune.messages import format_count
from skewtune.reports.text import (
    METRIC_TITLES,
    PlainData,
    format_interval,
    format_p_statement,
    format_percent,
    is_missing,
    join_phrases,
)

# A panel is named in the summary if its AUC is this close to the best.
_PANEL_TOLERANCE = 0.02


@dataclass(frozen=True)
class Summary:
    """A headline, its supporting sentences, and what may invalidate them."""

    headline: str
    details: list[str]
    warnings: list[str]
    beats_chance: bool

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.details, *self.warnings])


def summarise_fit(report: PlainData) -> Summary:
    """Summarise the nested evaluation of one pipeline."""
    dataset, scores = report["dataset"], report["performance"]["scores"]
    details = [f"On held-out samples it {describe_scores(scores, dataset['classes'])}."]
    if report["beats_chance"]:
        details += [_describe_calibration(scores), _describe_features(report)]
    else:
        details.append(
            "Either the features say little about the classes, or there are too few samples to "
            "show it. The features listed in the report are not findings."
        )
    details += describe_extra_tests(report)
    return _build_summary(report, "The model", details, describe_confounding(report["confounders"]))


def summarise_validation(report: PlainData) -> Summary:
    """Summarise a frozen model's scores on another cohort."""
    dataset, scores = report["dataset"], report["performance"]["scores"]
    details = [f"It {describe_scores(scores, dataset['classes'])}."]
    if development := report["development"]["scores"]:
        details.append(f"In development, its nested AUC was {format_interval(development['auc'])}.")
    details.append(_describe_calibration(scores))
    overlap, shift = report["overlap"], report["shift"]
    warnings = describe_confounding(report["confounders"])
    if overlap["excluded_count"]:
        details.append(
            f"Excluded {format_count(overlap['excluded_count'], 'sample')} that the model was "
            f"trained on, which leaves {dataset['sample_count']:,}."
        )
    if overlap["ambiguous_count"] > 0.05 * dataset["sample_count"]:
        warnings.append(
            f"{format_count(overlap['ambiguous_count'], 'sample')} equal a training sample, on "
            "values common enough to match by chance, and were kept. If they are the same "
            "subjects, the scores are too high."
        )
    if not overlap["is_checked"]:
        warnings.append(
            "The model file has no hashes of its training rows, so any that are in this table "
            "were scored too. Fit the model again to have them excluded."
        )
    if shift["shifted_count"]:
        names = shift["shifted_features"][:3]
        warnings.append(
            f"{shift['shifted_count']:,} of {format_count(shift['feature_count'], 'feature')} "
            f"shifted from the training distribution, most of all {join_phrases(names)}."
        )
    return _build_summary(report, f"On {dataset['name']}, the model", details, warnings)


def describe_scores(scores: PlainData, classes: Sequence[str], metric: str = "mcc") -> str:
    """Return a predicate such as "finds 70% of class ill and clears 90% of the rest, with ..."."""
    sensitivity, specificity = (scores[name]["value"] for name in ("sensitivity", "specificity"))
    calls = f"classifies {format_percent(scores['accuracy']['value'])} of the samples correctly"
    if len(classes) == 2:
        calls = (
            f"finds {format_percent(sensitivity)} of class {classes[1]} and clears "
            f"{format_percent(specificity)} of the rest"
        )
    elif not is_missing(sensitivity):
        calls = f"finds {format_percent(sensitivity)} of each class on average"
    figures = [
        f"{METRIC_TITLES[name]} {format_interval(scores[name])}"
        for name in dict.fromkeys([metric, "auc"])
    ]
    return f"{calls}, with {join_phrases(figures)}"


def describe_extra_tests(report: PlainData) -> list[str]:
    """Return a sentence each on the gain over the covariates and on the permutation test."""
    sentences = []
    if covariates := report["covariates"]:
        gain = covariates["differences"]["auc"]
        conclusion = "a clear gain" if gain["low"] > 0 else "no clear gain"
        sentences.append(
            f"The covariates alone ({', '.join(covariates['columns'])}) give AUC "
            f"{covariates['scores']['auc']['value']:.2f}. The other features change it by "
            f"{format_interval(gain, True)}, {'a loss' if gain['high'] < 0 else conclusion}."
        )
    if permutation := report["permutation"]:
        sentences.append(
            f"{permutation['exceeding_count']:,} of "
            f"{format_count(len(permutation['null_aucs']), 'run')} with permuted labels did as "
            f"well ({format_p_statement(permutation['p'])})."
        )
    return sentences


def describe_confounding(confounders: Sequence[PlainData]) -> list[str]:
    """Return warnings about the columns that predict the class, the strongest first."""
    flagged = [each for each in confounders if each["predicts_class"]]
    flagged.sort(key=lambda each: -each["auc"]["value"])
    warnings: list[str] = []
    others = []
    for confounder in flagged:
        column, within = confounder["column"], confounder["within"]["auc"]
        parts = "quartiles" if confounder["within"]["is_continuous"] else "levels"
        consequence = f"Within its {parts}, the model's AUC is {format_interval(within)}, so "
        if is_missing(within["value"]):
            consequence = (
                f"Each of its {parts} holds one class only, so unless it is another record of the "
                "outcome, the model may have learned it instead of the class."
            )
        elif within["low"] <= 0.5:
            consequence += f"{column} may be all that the model detects."
        elif warnings:
            others.append(
                f"{column} (AUC {confounder['auc']['value']:.2f} alone; the model has "
                f"{within['value']:.2f} within its {parts})"
            )
            continue
        else:
            consequence += f"the model detects more than {column}."
        warnings.append(
            f"The class is confounded with {column}, which alone gives AUC "
            f"{format_interval(confounder['auc'])}. {consequence}"
        )
    if others:
        warnings.append(f"It is also confounded with {join_phrases(others)}.")
    return warnings


def _build_summary(
    report: PlainData, subject: str, details: list[str], warnings: list[str]
) -> Summary:
    classes, auc = report["dataset"]["classes"], report["performance"]["scores"]["auc"]["value"]
    task = f"{classes[1]} from {classes[0]}" if len(classes) == 2 else f"{len(classes)} classes"
    if len(classes) == 2 and len(classes[0] + classes[1]) <= len("truefalse"):
        task += f" in {report['dataset']['target']}"  # "1 from 0" alone says nothing.
    headline = f"{subject} is not clearly better than guessing."
    if report["beats_chance"]:
        headline = f"{subject} separates {task} with an AUC of {auc:.2f}."
    return Summary(headline, list(filter(None, details)), warnings, report["beats_chance"])


def _describe_calibration(scores: PlainData) -> str:
    slope, intercept = scores["calibration_slope"], scores["calibration_intercept"]
    if is_missing(slope["value"]) or is_missing(intercept["value"]):
        return ""
    faults = {
        "too high": intercept["high"] < 0,
        "too low": intercept["low"] > 0,
        "too extreme": slope["high"] < 1,
        "too cautious": slope["low"] > 1,
    }
    found = [fault for fault, is_present in faults.items() if is_present]
    conclusion = f"are {join_phrases(found)}" if found else "show no clear miscalibration"
    return (
        f"Its probabilities {conclusion}: the calibration slope is {slope['value']:z.2f} (ideal 1) "
        f"and the intercept {intercept['value']:z.2f} (ideal 0)."
    )


def _describe_features(report: PlainData) -> str:
    used_count, total = report["pipeline"]["selected_count"], report["dataset"]["feature_count"]
    rows = [row for row in report["features"]["rows"] if row["is_in_model"]]
    names = [row["feature"] for row in rows[:3] if row["importance"] > 0]
    share = "all" if used_count == total > 1 else f"{used_count:,} of"
    sentence = f"It uses {share} {format_count(total, 'feature')}"
    sentence += f"; the most important are {join_phrases(names)}." if len(names) > 1 else "."
    if points := report["panels"]["points"]:
        aucs = {point["feature_count"]: point["scores"]["auc"]["value"] for point in points}
        best = max(report["performance"]["scores"]["auc"]["value"], *aucs.values())
        size = min((n for n, auc in aucs.items() if auc >= best - _PANEL_TOLERANCE), default=total)
        settings = report["pipeline"]["settings"]
        if 2 * size <= used_count and settings["n_features"] != "minimal":
            panel = f"A panel of {size:,}" + " besides the covariates" * bool(
                settings["covariates"]
            )
            sentence += f" {panel} may be enough; --features minimal tests that."
    return sentence
