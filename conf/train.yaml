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

start_from: null  # angles that training starts from: a trained autoencoder's URI, runs:/RUN_ID/epochs/N, or a .npy file
gradient_starts: 0  # random starts over which the gradient's variance is measured, to show barren plateaus; 0 skips it
columns_from: null  # id of a `select` run, or URI of its model, whose features are the only ones used
