# @package _global_
# The recipe of Qibo's anomaly-detection example: MNIST zeros against ones.
defaults:
  - override /dataset: mnist
  - override /circuit: ring
  - override /optimizer: adam

dataset:
  antialias: false
  split:
    train_rows: 4000

circuit:
  layers: 6
  trash_qubits: 3

optimizer:
  epochs: 14
  batch_size: 20
  shuffle: false  # the example's own shuffle has no effect
  lr: 0.4
  schedule: piecewise
  decay: [1.0, 0.5, 0.2, 0.1, 0.025, 0.0125, 0.0025]
  keep_best: false

detector:
  encoding: amplitude
