"""Reading tables, running studies on them and reporting the results."""
