// The colors of a row's status dot.

export const STATUS_COLORS = { healthy: "#16a34a", failing: "#b91c1c", unknown: "#94a3b8" };
