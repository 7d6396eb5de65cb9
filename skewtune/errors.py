"""The error that marks a user's mistake."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy in a line or two."""
