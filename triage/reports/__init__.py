"""Everything a person reads.

`entries`, `issue` and `summary` say what there is to say, as the blocks of `document`.
`text`, `markdown` and `page` lay blocks out, and each does all the escaping for its format.
"""
