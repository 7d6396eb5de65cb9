"""Search spaces, and their translation from Tune's domains."""
