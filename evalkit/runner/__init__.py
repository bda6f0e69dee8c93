"""`evalkit run`: executing notebooks and publishing their output. Nothing here knows any statistics."""
