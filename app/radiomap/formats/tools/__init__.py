"""Parsers for the file formats of other positioning tools, one module per tool."""
