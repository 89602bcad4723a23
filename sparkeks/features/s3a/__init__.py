"""S3A, Hadoop's file system for S3."""

from sparkeks.features.feature import Feature
from sparkeks.features.s3a import causes, jars, settings

FEATURE = Feature(name="S3", jars=jars.jars, used_by=settings.has_s3a, complete=settings.complete, causes=causes.CAUSES)
