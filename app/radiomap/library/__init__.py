"""The estimator as a Python library, without a server. The `radiomap` package exports its names."""
