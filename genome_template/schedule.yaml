# Each wake is one of {every: 30m}, {cron: "0 9 * * *"}, {at: ISO time} or
# {"on": message, verdict or grant}, and may carry a task.
wakes:
  - every: 1h
  - "on": message
