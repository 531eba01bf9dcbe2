# How a row becomes a state, and a score an alarm.
encoding: auto  # image, table or amplitude (the row divided by its length); auto follows the dataset
false_positive_rate: 0.01  # share of held-out normal rows above the threshold
