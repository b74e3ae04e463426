site_name: kernfold
theme: readthedocs
nav:
  - index.md
  - kernel-pca.md
  - large-tables.md
  - kernels.md
  - ordination.md
  - explaining.md
  - discriminant.md
  - kernel-discriminant.md
  - monitoring.md
  - kernel-methods.md
  - command-line.md
  - tables.md
  - plots.md
  - examples.md
  - coming-from.md
  - scaling.md
  - gpu.md
  - performance.md
  - deploying.md
  - model-file.md
  - reference.md
  - design.md
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
