"""The server that `radiomap serve` runs: process setup and socket handling."""

from radiomap.api.server.start import require_free_port, run_server

__all__ = ["require_free_port", "run_server"]
