"""Search over all archived text: ranked words from an index, and substrings and patterns by a scan."""
