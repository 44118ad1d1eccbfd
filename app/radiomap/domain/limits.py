"""Input limits, each set well above the values in real surveys."""

MEGABYTE = 1024 * 1024

# Scans measured in a shopping mall have up to 735 readings.
MAX_READINGS = 4_000
# Of a round-trip-time range, which an uncalibrated access point can make negative.
MAX_RANGE_M = 10_000
MAX_ACCESS_POINT_LOCATIONS = 100_000
MAX_ACCESS_POINT_NAME_LENGTH = 64
MAX_LABEL_LENGTH = 200
MAX_AGE_MS = 1e15
# Wide enough for projected map coordinates such as UTM or Web Mercator.
MAX_COORDINATE_M = 1e8

# URL plus headers. This is also the maximum URL length that httptools parses.
MAX_REQUEST_HEAD_BYTES = 65_535
MAX_SMALL_BODY_BYTES = MEGABYTE
MAX_BATCH_BYTES = 64 * MEGABYTE
MAX_BATCH_SCANS = 20_000
# A batch of queries is held in memory, at about 130 bytes per reading.
MAX_BATCH_READINGS = 2_500_000

# Measured after decompression.
MAX_IMPORT_BYTES = 1024 * MEGABYTE
MAX_IMPORT_SCANS = 2_000_000

MAX_PAGE_SIZE = 10_000
# A page of scans ends before its size limit once it has this many readings.
MAX_PAGE_READINGS = 1_000_000
MAX_CLASSIC_K = 100

MAX_PLAN_BYTES = 20 * MEGABYTE
MAX_PLAN_PIXELS = 50_000_000
MAX_CAPTURE_DURATION_S = 120

MAX_TOKEN_LIFETIME_S = 24 * 3600
