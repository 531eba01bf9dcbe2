"""``python -m qsift``."""

from qsift.cli.main import program

if __name__ == "__main__":
    raise SystemExit(program())
