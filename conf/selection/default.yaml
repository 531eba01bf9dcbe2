# What candidates are ranked by, on validation rows: average_precision, roc_auc, balanced_accuracy,
# accuracy, precision, recall, f1 or recall_at_fpr. Classes count at their true prevalence.
kpi: average_precision
false_positive_rate: 0.01  # the rate at which recall_at_fpr is read
max_features: 7  # one qubit each; up to 20, and null is 12
start_size: 3  # every set of this size is tried
tolerance: 0.0  # a feature is added only if the KPI rises by more; -1 always goes on to max_features
significance: 1.0  # and only if the log loss falls by this many standard errors; null does not test that
min_features: 1  # start features that fail that test are dropped, down to this many features; null drops none
strategy: forward  # forward adds features; floating also drops those that later ones made needless
beam_width: 1  # how many of the best sets of each size are extended
shortlist: 20  # this many screened features form the start sets, and twice as many may join; null tries all
include: []  # features that every set holds
exclude: []  # features that no set holds
# 1 scores candidates on the validation rows; k cross-validates over the training and validation rows.
# auto is 4 if the validation rows have under 500 of the rarer class, and 1 on a device or a split by time.
folds: auto
train_rows: 1000  # rows that each candidate is fitted on; the rarer class gets up to half
validation_rows: 60000  # the most rows that a candidate is scored on in one fold
refit_rows: 8000  # rows that the winner is refitted on
# Which rows of the common class are fitted on. soft: any, but more often those like the rare class. hard: those most
# like it, and random ones. random: random ones. balanced: as many random ones as the rare class has.
undersampling: soft
loss: auto  # hinge (the published SVM), least_squares or logistic; auto ranks by least squares and ships a logistic winner
class_weight: auto  # balanced, a factor on the positive class, or null; auto is balanced for hinge and null otherwise
weight_column: null  # a feature whose value is each row's weight in the fits
scaling: adaptive  # adaptive gives the most room to where the risk changes; robust only tames the tails
bandwidth: auto  # radians that a feature is spread over; null uses the values as angles; auto chooses
C: auto  # the weight of the loss against the size of the model; auto chooses
resamples: 10  # quick searches on resampled rows, which say how often each feature is chosen
dry_run: false  # print the candidate count and a time estimate, and stop
