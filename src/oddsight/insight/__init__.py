"""Many tracks to understanding: routes, dwell, anomaly types and their context."""
