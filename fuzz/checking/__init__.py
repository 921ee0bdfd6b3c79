"""Checks a user's file: a case, a script with its programs, or a model with its parts."""
