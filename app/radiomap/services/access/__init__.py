"""Authentication, key management, and rate and concurrency limits."""
