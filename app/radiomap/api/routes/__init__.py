"""The routes, by resource. Each module exports `routers`."""
