"""Scans, with their readings and steps, and survey walks."""
