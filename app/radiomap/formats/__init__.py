"""Parsers and serializers for survey files, scanner output, GeoJSON and site archives."""
