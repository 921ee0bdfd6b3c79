"""What should have happened: references, comparison and the checking GPU simulator."""
