"""What a fitted ``AutoClassifier`` chose and why, in words."""

from typing import Any

import pandas as pd

# Chance alone gives a lower best tuning score on most shuffled tables of 60 rows.
_MIN_USEFUL_SCORE = 0.05


def explain_model(model: Any) -> str:
    """Return a few paragraphs: the validation, the members, the alternatives and the rule."""
    paragraphs = [
        _describe_validation(model),
        f"Assay: {model.assay_.describe()}.",
        _describe_members(model.members_),
        _describe_choices(model.evaluations_),
        _describe_rule(model),
    ]
    if model.best_score_ < _MIN_USEFUL_SCORE:
        paragraphs.append(
            "No pipeline did much better than chance on held-out rows, so the probabilities will "
            "stay close to the class frequencies."
        )
    if len(model.untested_classes_):
        paragraphs.append(
            f"The classes {model.untested_classes_.tolist()} have one row or group each. They "
            "could not be held out, so their probabilities are not calibrated."
        )
    return "\n\n".join(paragraphs)


def _describe_validation(model: Any) -> str:
    row_count = int(model.class_counts_.sum())
    text = (
        f"Tried {len(model.evaluation_records_)} pipelines on "
        f"{model.n_repeats_} x {model.n_folds_} inner folds."
    )
    if model.n_rows_fitted_ < row_count:
        text += (
            f" Of {row_count:,} rows, the model used {model.n_rows_fitted_:,}; only the largest "
            "classes were subsampled."
        )
    if 0 < model.n_rows_searched_ < model.n_rows_fitted_:
        text += f" The search scored its pipelines on {model.n_rows_searched_:,} rows."
    return (
        f"{text}\nA tuning score is the share of log loss removed: 0 is chance and 1 is perfect.\n"
        "It chose the model, so it is no estimate of performance."
    )


def _describe_members(members: pd.DataFrame) -> str:
    members = members.rename(columns={"score": "tuning score"})
    members["settings"] = [
        ", ".join(f"{name}={value:g}" for name, value in settings.items())
        for settings in members["settings"]
    ]
    heading = (
        f"The model averages the {len(members)} pipelines below, with these weights:"
        if len(members) > 1
        else "The model is one pipeline:"
    )
    return f"{heading}\n{members.to_string(index=False, float_format='{:.3f}'.format)}"


def _describe_choices(evaluations: pd.DataFrame) -> str:
    lines = ["The best tuning score with each choice:"]
    for choice in ("classifier", "features", "resampling"):
        best = evaluations.groupby(choice)["score"].max().sort_values(ascending=False)
        lines.append(f"  {choice}: {', '.join(f'{k} {score:.3f}' for k, score in best.items())}")
    return "\n".join(lines)


def _describe_rule(model: Any) -> str:
    classes, weights = model.classes_.tolist(), model.decision_rule_.weights
    if len(classes) == 2:
        rare = int(model.class_counts_[1] <= model.class_counts_[0])
        return (
            f"A row is called {classes[rare]!r} when that has a probability above "
            f"{weights[1 - rare] / weights.sum():.3f}, which gives the highest expected MCC."
        )
    factors = ", ".join(
        f"{name!r} x {weight:.2f}"
        for name, weight in zip(classes, weights / weights.min(), strict=True)
    )
    return (
        f"A row gets the class with the largest weighted probability ({factors}), "
        "which gives the highest expected MCC."
    )
