defaults:
  - run
  - decision
  - dataset: mnist
  - circuit: ring
  - optimizer: lbfgs
  - detector: default
  - backend: exact
  - compute: cpu
  - _self_
  - experiment: null

start_from: null  # URI of a trained autoencoder whose angles training starts from
columns_from: null  # id of a `select` run, or URI of its model, whose features are the only ones used
