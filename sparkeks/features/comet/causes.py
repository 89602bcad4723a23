"""How Comet fails."""

from sparkeks.base.findings import Cause

# fmt: off
CAUSES = (
    Cause("comet-missing", "the job enables Comet, but its jar is not on the class path",
          "submit with --engine comet and remove `image` to use the stack's, or remove Comet's settings",
          ("ClassNotFoundException: org.apache.spark.CometPlugin",
           "ClassNotFoundException: org.apache.spark.sql.comet")),
    Cause("comet-memory", "Comet ran out of off-heap memory in an operator that cannot spill, such as a hash join",
          "raise spark.memory.offHeap.size, use more partitions, or run the job with --engine spark",
          ("CometNativeException*Additional allocation failed", "CometNativeException*Resources exhausted",
           "CometOutOfMemoryError")),
    Cause("comet-text", "a string column holds bytes that are not UTF-8, which Comet cannot read",
          "run the job with --engine spark, or store the column as binary", ("encountered non UTF-8 data",)),
    Cause("comet-credentials", "Comet's own S3 reader does not support the job's credentials provider",
          "submit with --engine comet and the stack's image, so that Comet gets the same credentials as S3A",
          ("Unsupported credential provider",)),
    Cause("comet-certificates", "the image has no CA certificates, which Comet's own S3 reader needs",
          "install the package ca-certificates in the image", ("CometNativeException*No CA certificates",)),
    Cause("comet-cpu", "Comet's native library cannot run on this node or in this image",
          "use the stack's image, on a pool of x86 nodes with AVX2 or of Graviton2 or later",
          ("SIGILL*libcomet", "UnsatisfiedLinkError*libcomet"), harmless_as_warning=True),
    Cause("comet-native", "Comet's native code failed", "check whether the job also fails with --engine spark",
          ("CometNativeException",), symptom=True),
)
# fmt: on
