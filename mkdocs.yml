site_name: kernfold
theme: readthedocs
nav:
  - index.md
  - Kernel PCA:
      - kernel-pca.md
      - large-tables.md
      - kernels.md
      - kernel-methods.md
  - Classifying, monitoring and testing:
      - discriminant.md
      - kernel-discriminant.md
      - monitoring.md
      - ordination.md
  - Understanding a result:
      - explaining.md
      - plots.md
      - examples.md
  - Without Python:
      - command-line.md
      - tables.md
  - Size and speed:
      - scaling.md
      - gpu.md
      - performance.md
  - Keeping a model:
      - model-file.md
      - deploying.md
  - Looking things up:
      - coming-from.md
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
