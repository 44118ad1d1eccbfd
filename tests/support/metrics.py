"""Parsing of a server's Prometheus metrics."""

from prometheus_client.parser import text_string_to_metric_families


def read_metric(server, name, **labels):
    """Return the sum of the samples of `radiomap_{name}` that have `labels`."""
    families = text_string_to_metric_families(server.admin_client.get("/metrics").raise_for_status().text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"radiomap_{name}" and labels.items() <= sample.labels.items()
    )
