"""The in-memory radio maps, and the queries and reports that use them."""
