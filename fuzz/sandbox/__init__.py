"""Where TVM runs.

`client` starts a `server` process, which imports TVM once and forks workers. A worker's
`harness` answers the requests in `messages` until it dies or has done its share.
"""
