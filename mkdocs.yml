site_name: skewtune
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - docs/hooks.py
exclude_docs: |
  *.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
            heading_level: 3
markdown_extensions:
  - pymdownx.superfences
validation:
  anchors: warn
nav:
  - Start: index.md
  - Build a model:
      - Read a table: tables.md
      - Check for leaks: checks.md
      - Normalise an assay: assays.md
      - Fit and predict: models.md
      - Report and validate: study.md
      - Compare pipelines: compare.md
      - Tune a resampler: cli.md
  - Tune your own job:
      - Use the searchers: searchers.md
      - Guided search: guided.md
      - Tune a scikit-learn estimator: search-cv.md
      - Report on an experiment: tune-report.md
      - Run on a cluster: cluster.md
  - Use the estimators:
      - AutoClassifier: auto.md
      - Selection and oversampling: estimators.md
      - Undersampling: undersampling.md
      - C5.0 and boosting: c50.md
  - Reference:
      - API: api.md
      - Stored files: stored-files.md
      - The three papers: papers.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Changelog: changelog.md
