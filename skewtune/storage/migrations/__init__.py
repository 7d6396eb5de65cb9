"""Everything that files of format version 1 need, and nothing else does."""
