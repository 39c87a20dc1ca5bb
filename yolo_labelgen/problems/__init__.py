"""What can go wrong: the kinds of problem, the findings of a run, and the errors that it raises."""
