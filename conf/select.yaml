defaults:
  - run
  - decision
  - dataset: creditcard
  - circuit: zz
  - selection: default
  - backend: exact
  - compute: cpu
  - _self_
  - experiment: null

ship: quantum  # the run's model: quantum, xgboost, or mixed, which stacks the two
