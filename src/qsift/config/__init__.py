"""The typed, validated form of the settings under ``conf/``."""
