"""An incident, from its opening to its proof: the record, notices, playbooks, closure, postmortems and reviews.

It works out and records what is so. Acting on the data, such as holding or restating it, is an operation.
"""
