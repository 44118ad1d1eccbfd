"""Sites and their geometry: locations, floors, plans and zones."""
