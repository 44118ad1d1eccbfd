"""Parsers for tabular surveys: delimited text and xlsx workbooks."""
