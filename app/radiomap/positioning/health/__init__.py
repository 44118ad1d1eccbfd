"""Map health: detection of survey errors, and of changes to a building since its survey."""
