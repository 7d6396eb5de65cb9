"""Run directories, model files and CSV output, with their migrations."""
