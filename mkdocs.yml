site_name: Boskage
site_description: Gradient-boosted decision trees, with the same model on any CPU or GPU
# Lets the built pages open straight from a folder, without a server.
use_directory_urls: false

nav:
  - Tutorials:
      - Getting started: index.md
      - Using Boskage from Rust: rust.md
  - How-to guides:
      - Training in Python: training.md
      - Time, groups, dates and text: raw-tables.md
      - Early stopping and cross-validation: early-stopping.md
      - More accuracy with effort="high": effort.md
      - Tuning: tuning.md
      - Steering the trees: steering.md
      - Custom objectives, metrics and callbacks: custom.md
      - Checkpoints and continued training: checkpoints.md
      - Distributions, intervals and sets: uncertainty.md
      - Explaining a model: explanations.md
      - Reviewing a model: review.md
      - Monitoring a model: monitoring.md
      - Serving predictions: serving.md
      - Scoring in SQL or plain C: sql-and-c.md
      - Training on GPUs: gpus.md
      - Data larger than memory: large-data.md
      - Dask and Spark: clusters.md
      - Migrating from XGBoost or LightGBM: migrating.md
      - Importing and exporting models: exchange.md
  - Reference:
      - Parameters: parameters.md
      - Objectives and metrics: losses.md
      - Input tables: tables.md
      - API: api.md
      - Command line: command-line.md
      - Input files: input-files.md
      - Model file format: model-format.md
      - Dataset file format: dataset-format.md
      - Limits: limits.md
      - Performance: performance.md
      - Glossary: glossary.md
      - References: references.md
      - Changelog: changelog.md
  - Explanation:
      - How boosting works: how-boosting-works.md
      - Automatic defaults: defaults.md
      - Linear leaves: linear-leaves.md
      - How SHAP values are computed: shap.md
      - How prediction works: prediction.md
  - Development:
      - Contributing: contributing.md
      - Architecture: architecture.md
      - Adding a loss: adding-a-loss.md

theme: readthedocs

markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

hooks: [docs/changelog_page.py, docs/source_links.py]
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
