site_name: briskfit
strict: true
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}  # types are in the signatures
            inherited_members: true
            show_bases: false
            show_source: false
            show_root_toc_entry: false
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - index.md
  - switching.md
  - choosing.md
  - From a file: [command-line.md, files.md, auto.md, report.md]
  - Learners:
      - trees.md
      - drawing-trees.md
      - textbook-trees.md
      - boosting.md
      - ensembles.md
      - linear-models.md
      - sgd.md
      - neural-network.md
      - neighbors.md
      - k-means.md
      - text.md
      - naive-bayes.md
      - hmm.md
  - Working with models: [searches.md, judging.md, large-data.md, model-file.md]
  - The project: [performance.md, architecture.md]
  - API:
      - api/auto.md
      - api/cluster.md
      - api/ensemble.md
      - api/feature_extraction.text.md
      - api/hmm.md
      - api/linear_model.md
      - api/losses.md
      - api/model_selection.md
      - api/modelfile.md
      - api/multiclass.md
      - api/naive_bayes.md
      - api/neighbors.md
      - api/neural_network.md
      - api/plot.md
      - api/svm.md
      - api/tables.md
      - api/tree.md
