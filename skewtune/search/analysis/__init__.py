"""The results of any Tune experiment: reading them, ranking trials and parameter importances."""
