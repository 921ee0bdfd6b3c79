"""Watches a user's script as it runs, and makes cases of what it gives to TVM."""
