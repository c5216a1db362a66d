"""What a run's environment and learner compute, recorded so that later code can be compared."""
