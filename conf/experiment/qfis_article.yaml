# @package _global_
# QFIS as published (Grossi et al. 2022), but selected on validation rows and reported on test rows.
defaults:
  - override /circuit: zz

circuit:
  reps: 2

selection:
  kpi: balanced_accuracy
  max_features: 7
  loss: hinge
  class_weight: null
  scaling: robust
  shortlist: null
  significance: null
  tolerance: 0.0
  beam_width: 1
  folds: 1
  undersampling: balanced
  refit_rows: ${selection.train_rows}
