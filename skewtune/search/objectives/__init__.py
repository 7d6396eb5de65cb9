"""Fitness objectives: functions from a candidate to a cross-validated tuning score."""
