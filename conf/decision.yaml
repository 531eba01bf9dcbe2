# How the threshold is set, on the model's validation rows. Give one rule; with none, the job's own threshold stands.
decision:
  alert_rate: null  # share of all rows to flag
  false_positive_rate: null  # share of the normal rows to flag
  cost:
    alert: null  # cost of each alert; setting it chooses the threshold with the least total cost
    miss: 0  # cost of each missed positive, beside its amount
    amount: null  # column of the amount that a missed positive loses; alone, it only reports the share caught
