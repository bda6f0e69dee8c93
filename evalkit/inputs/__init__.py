"""From the user's files to a cohort: study and panel files, each table format, and the join."""
