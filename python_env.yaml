# MLflow caches this environment, and with it the copy of qsift installed here.
# That copy only brings the dependencies: scripts/from_checkout.py runs the checkout's own code.
# With no `python` key, the environment gets the version that runs MLflow.
dependencies:
  - -c constraints.txt
  - .
