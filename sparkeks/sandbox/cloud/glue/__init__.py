"""The Glue Data Catalog, as AWS's API reference describes it.

moto's own accepts input that AWS refuses, never pages, and ignores a table's version, so it would hide a client's
faults. Where AWS may answer in several ways, this one takes the way that is hardest on the client.
"""
