"""The one way from footage into the gallery, for the command, the web page and programs alike.

A `request` says who is meant. Its `sources` are read, and one face is chosen in each. A `plan` is
all that storing them comes to, and is made without a lock. `apply` checks it against everyone else,
and stores it. `enrol` takes these steps for one person, and `bulk` for many. Whether clips show
one face is always asked of `likeness`. Only the search among everyone's models is the matcher's.
"""
