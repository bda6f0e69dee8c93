"""A cohort to finished tables. Every reported number is a cell of one of these."""
