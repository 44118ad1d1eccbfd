"""Parsers for scans and walks in JSON files and request bodies."""
