"""Use cases for sites and their floors, plans, zones and archives."""
