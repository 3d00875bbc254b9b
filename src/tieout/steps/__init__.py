"""The steps of one table's run. Each takes a job and gives a frozen result; none writes the run record."""
