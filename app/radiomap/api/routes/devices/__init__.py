"""Routes for devices that report their scans."""

from radiomap.api.routes.devices import captures, events, history, last_fixes, registry

routers = (history.router, last_fixes.router, registry.router, events.router, captures.router)
