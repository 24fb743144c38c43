"""HTTP serving: channel -> router -> rate limit -> Klein handler. Knows neither protocol."""
