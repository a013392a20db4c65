"""Reading, trying and changing the config from the page. The file stays the only truth."""
