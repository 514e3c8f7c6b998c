site_name: dgc
site_description: Stochastic block models for graphs larger than memory
strict: true
# Lets the built manual open from the file system, without a server.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

plugins: [search]
hooks: [docs/reference.py]
exclude_docs: |
  *.py
  __pycache__/

markdown_extensions:
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Limits and alternatives: limits.md
  - Block models:
      - Inputs: inputs.md
      - Models and objectives: compress.md
      - Nested block models: nested.md
      - Using a summary: using.md
      - Plots: pictures.md
      - Regularity: regularity.md
  - Clustering and prediction:
      - Clustering: clustering.md
      - Link prediction: links.md
      - Vertex features: features.md
      - Partial observations: partial.md
  - Large graphs:
      - Scaling: scaling.md
      - Dask clusters: clusters.md
      - Sampling: sampling.md
  - Reference:
      - Python: api.md
      - Command line: commands.md
      - Graph stores: format.md
      - Summaries and label files: summary-format.md
  - Background:
      - Performance: performance.md
      - Reproduced results: papers.md
      - Design: design.md
      - Development: development.md
