"""The settings that only say how chance falls. Jobs that differ in these alone repeat one experiment."""

SEEDS = ("seed", "dataset.split.seed")
