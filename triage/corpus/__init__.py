"""What is stored: the entries of a corpus, and the records of a run."""
