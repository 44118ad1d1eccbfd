"""Routes that locate scans, in the native format and in third-party protocols."""

from radiomap.api.routes.locating import find3, geolocate, locate, uplinks

routers = (locate.router, geolocate.router, find3.router, uplinks.router)
