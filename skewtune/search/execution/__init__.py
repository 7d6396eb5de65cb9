"""Running searches and jobs locally, as Tune trials or in batches."""
