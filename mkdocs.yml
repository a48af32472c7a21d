site_name: Trajectory Workbench
site_description: Langevin potentials and stroke decomposition of movement trajectories, in Jupyter
theme:
  variant: classic
  font: false
  features: [content.code.copy, navigation.sections]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            filters: ["!^_", "!^(to|from)_dataset$"]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Using it:
      - data.md
      - preparing.md
      - groups.md
      - preference.md
      - potentials.md
      - checks.md
      - simulation.md
      - states.md
      - strokes.md
      - plots.md
      - widgets.md
      - reports.md
      - scaling.md
  - Methods:
      - langevin-method.md
      - stroke-methods.md
      - papers.md
  - Reference:
      - api.md
      - benchmarks.md
      - contributing.md
