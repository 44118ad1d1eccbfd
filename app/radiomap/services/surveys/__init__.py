"""Use cases for survey scans: ingestion, import, export, listing and editing."""
