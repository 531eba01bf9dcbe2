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
        - src/qsift/data/processed.py: [FORMAT]
      outs:
        - data/processed/${key}.arrow
