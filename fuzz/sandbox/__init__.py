"""Where TVM runs.

`client` starts a `server` process, which imports TVM once and forks workers. A worker answers
requests with `trial` until it dies or has done its share.
"""
