"""What is published of a whole study: the index, the supplement, and the files for a manuscript."""
