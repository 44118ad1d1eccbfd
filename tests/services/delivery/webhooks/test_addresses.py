"""The address filter, on literal addresses. These tests open no connection and resolve no name."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.services.delivery.webhooks.sender import is_address_allowed

NON_PUBLIC_ADDRESSES = """
0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.192
192.168.1.1 198.18.0.1 168.63.129.16 224.0.0.1 239.1.1.1 240.0.0.1 255.255.255.255
:: ::1 fe80::1 fec0::1 fc00::1 fd00::1 ff02::1 ff0e::1 64:ff9b:1::1 100::1 2001:db8::1
"""


@pytest.mark.parametrize("address", NON_PUBLIC_ADDRESSES.split())
def test_non_public_address_requires_an_allowed_network(address):
    assert not is_address_allowed(ip_address(address), [])
    assert not is_address_allowed(
        ip_address(address), [ip_network("192.168.7.0/24"), ip_network("fd07::/16")]
    )
    assert is_address_allowed(ip_address(address), [ip_network(address)])


@pytest.mark.parametrize("address", ["11.0.0.1", "172.32.0.1", "192.169.0.1", "2a00::1", "64:ff9b::11.0.0.1"])
def test_public_address_is_allowed(address):
    assert is_address_allowed(ip_address(address), [])


def list_embedding_addresses(address):
    prefixes = ("::ffff:", "::ffff:0:", "::", "64:ff9b::")
    six_to_four = IPv6Address(0x2002 << 112 | int(address) << 80 | 1)
    teredo = IPv6Address(0x2001_0000_0B00_0001 << 64 | int(address) ^ 0xFFFFFFFF)
    return [*(IPv6Address(f"{prefix}{address}") for prefix in prefixes), six_to_four, teredo]


@given(
    st.one_of(
        st.ip_addresses(network=network) for network in ("0.0.0.0/0", "10.0.0.0/8", "127.0.0.0/8")
    ).filter(lambda address: address > IPv4Address(1)),
    st.sampled_from([[], ["10.0.0.0/8"], ["::/0"]]),
)
def test_ipv6_address_is_treated_as_its_embedded_ipv4_address(address, allowed_networks):
    networks = list(map(ip_network, allowed_networks))
    assert {
        is_address_allowed(ipv6_address, networks) for ipv6_address in list_embedding_addresses(address)
    } == {is_address_allowed(address, networks)}
