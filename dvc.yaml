stages:
  prepare:
    foreach: # each dataset's name in conf/dataset, the file that it extends there, and its source
      mnist: {base: images, source: data/raw/mnist.npz}
      creditcard: {base: table, source: data/raw/creditcard.parquet}
    do:
      cmd: qsift prepare dataset=${key} output=data/processed/${key}.arrow
      deps:
        - ${item.source}
      params:
        - conf/dataset/${key}.yaml:
        - conf/dataset/${item.base}.yaml:
        - src/qsift/data/store/processed.py: [FORMAT]
      outs:
        - data/processed/${key}.arrow

  train:
    cmd: qsift train output=results/train
    deps: [data/processed/mnist.arrow, conf, src/qsift]
    metrics:
      - results/train/metrics.json: {cache: false}
    outs:
      - results/train/roc.csv: {cache: false}
      - results/train/losses.csv: {cache: false}

  select:
    cmd: qsift select output=results/select
    deps: [data/processed/creditcard.arrow, conf, src/qsift]
    metrics:
      - results/select/metrics.json: {cache: false}
    outs:
      - results/select/roc.csv: {cache: false}
      - results/select/steps.csv: {cache: false}

plots:
  - ROC on test rows:
      template: simple
      x: fpr
      y: {results/train/roc.csv: tpr, results/select/roc.csv: tpr}
  - results/train/losses.csv: {title: Loss by epoch, x: epoch, y: [train_loss, val_loss]}
  - results/select/steps.csv: {title: KPI by set size, x: size, y: val_kpi}
