from tests.fake_cluster import bucket, client, cluster, connection, platform, read, run  # noqa: F401
