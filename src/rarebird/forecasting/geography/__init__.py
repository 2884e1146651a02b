"""Place names, maps and neighbours."""
