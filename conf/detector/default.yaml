# How a row becomes a state, and when its score is flagged.
encoding: auto  # image, table, amplitude, angle, phase, state or module:function; auto follows the dataset
prototypes: auto  # the most averages of normal rows that a row is measured from; auto is 512, or 0 on a noisy backend or where validation anomalies favour that
max_contamination: null  # share of training rows that may be anomalies; null is 0.1 without labels and 0 with them
false_positive_rate: 0.01  # share of new normal rows that may be flagged
