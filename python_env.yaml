# MLflow caches this environment, and with it the copy of qsift installed here.
# That copy only brings the dependencies: scripts/from_checkout.py runs the checkout's own code.
python: "3.11"
dependencies:
  - -c constraints.txt
  - .
