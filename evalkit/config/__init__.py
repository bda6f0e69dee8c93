"""What the user asks for: study, panel and CNVRock config files."""
