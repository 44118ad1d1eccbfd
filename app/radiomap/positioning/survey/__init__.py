"""Survey scans and query scans as arrays.

1. `packing`: pack one scan into buffers, and map access point names to indices.
2. `readings`: encode many scans as CSR arrays, and mark stale and sentinel readings.
3. `collector`: accumulate survey scans, and sort them into canonical order.
4. `table`: the resulting `Survey`, with one array per scan attribute.
"""
