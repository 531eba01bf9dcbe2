defaults:
  - run
  - dataset: creditcard
  - circuit: zz
  - selection: default
  - backend: exact
  - compute: cpu
  - _self_
  - experiment: null
