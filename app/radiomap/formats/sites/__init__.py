"""Floor plan images, zone GeoJSON and site archives."""
