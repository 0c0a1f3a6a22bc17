"""The gates, as Great Expectations suites."""
