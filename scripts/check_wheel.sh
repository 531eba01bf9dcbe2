#!/usr/bin/env bash
# Build the wheel, install it in a new environment, and run both jobs away from the checkout.
# PYTHON chooses the interpreter, and SOURCE another thing to install, such as git+file:///path/to/qsift.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${PYTHON:-python3}" -m venv "$scratch/venv"
export PATH="$scratch/venv/bin:$PATH"
pip wheel -q --no-deps -w "$scratch" "${SOURCE:-$checkout}"
pip install -q -c "$checkout/constraints.txt" "${SOURCE:-$(echo "$scratch"/qsift-*.whl)}"

mkdir "$scratch/work" "$scratch/home"
cd "$scratch/work"
unset MLFLOW_TRACKING_URI QSIFT_CACHE XDG_CACHE_HOME XDG_CONFIG_HOME QSIFT_STATE XDG_STATE_HOME
export HOME="$scratch/home"
touch "$scratch/installed"
qsift train register=digits
qsift select register=cards
python -c "import qsift; print(qsift.load_model('models:/cards/1').columns)"

strays=$(find "$scratch/venv" "$HOME" -type f -newer "$scratch/installed" -not -path "$HOME/.cache/*")
if [ -n "$strays" ]; then
  printf 'Written outside the working directory and the cache:\n%s\n' "$strays" >&2
  exit 1
fi
