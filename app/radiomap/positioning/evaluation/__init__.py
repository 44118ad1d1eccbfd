"""Cross-validation of a survey, in this order.

1. `holdout`: split the survey into folds of whole walks, time blocks or spatial blocks.
2. `predictions`: locate each fold's test scans on a model of its training scans.
3. `calibration`: fit the site's `Calibration` to the results.
4. `accuracy`: summarize the results as the accuracy report.
"""
