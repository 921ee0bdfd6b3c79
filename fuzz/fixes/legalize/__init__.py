"""Relax operators, their legalisation, and topi."""
