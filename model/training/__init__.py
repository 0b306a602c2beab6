"""One trainer for every task: the loop, the data order, the optimiser, and the run's folder."""
