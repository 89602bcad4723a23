"""How RAPIDS fails."""

from sparkeks.base.findings import Cause

# fmt: off
CAUSES = (
    Cause("gpu-shared", "another executor or process is already using this GPU",
          "give each executor a GPU of its own (--gpu) or a MIG slice (--mig); RAPIDS reserves a GPU's memory "
          "as it starts, so executors cannot share the same GPU through time-slicing",
          ("was less than the minimum allocation", "was less than allocation of", "Initial RMM allocation*is larger",
           "Cuda*Exception*out of memory*\tat *GpuDeviceManager", "Cud*Exception*out of memory*\tat *Cuda.freeZero",
           "OutOfMemoryError*\tat *Rmm.initialize", "bad_alloc*\tat *Rmm.initialize",
           "OUT_OF_MEMORY*\tat *Rmm.initialize", "out of memory*\tat *Rmm.initialize",
           "OutOfMemoryError*\tat *GpuDeviceManager*initializeRmm")),
    Cause("rapids-version", "this RAPIDS jar does not support the job's exact Spark version",
          "use the stack's GPU image (--gpu, without `image`), or a RAPIDS release that lists this Spark patch version",
          ("RAPIDS Plugin build does not support Spark build", "Could not find Spark Shim Loader",
           "Could not find Shim for", "Multiple Spark Shim Loaders found")),
    Cause("rapids-cudf-version", "the cuDF jar is missing, or is not the version that this older RAPIDS release needs",
          "use the stack's GPU image (--gpu, without `image`), and remove RAPIDS and cuDF from the job's jars; "
          "current RAPIDS jars include cuDF",
          ("Cudf version in the classpath is different", "CudfVersionMismatchException",
           "Could not find properties file cudf-java-version-info", "NoClassDefFoundError: ai/rapids/cudf",
           "ClassNotFoundException: ai.rapids.cudf", "NoSuchMethodError: ai.rapids.cudf")),
    Cause("rapids-missing", "the job enables RAPIDS, but its image has no RAPIDS jar",
          "remove the job's `image`, so that it gets the stack's GPU image, or run it with --engine spark",
          ("ClassNotFoundException: com.nvidia.spark", "Unable to create executor due to com.nvidia.spark.SQLPlugin",
           "NoClassDefFoundError: com/nvidia/spark/")),
    Cause("rapids-twice", "two RAPIDS jars are on the class path",
          "keep the one in the image, and remove the other from the job's jars and packages",
          ("Multiple rapids-4-spark jars found", "Multiple cudf jars found", "Multiple spark-rapids-jni jars found")),
    Cause("rapids-shuffle", "spark.shuffle.manager names the RAPIDS shuffle manager of a different Spark version",
          "remove spark.shuffle.manager", ("RapidsShuffleManager class mismatch",)),
    Cause("rapids-kryo", "the job uses the Kryo serializer without the registrator that RAPIDS needs",
          "set spark.kryo.registrator to com.nvidia.spark.rapids.GpuKryoRegistrator",
          ("Exception*GpuKryoRegistrator",)),
    Cause("rapids-timezone", "the driver and the executors have different time zones, which RAPIDS does not allow",
          "give both the same -Duser.timezone in their extraJavaOptions", ("Driver and executor timezone mismatch",)),
    Cause("gpu-host-memory", "RAPIDS ran out of host (CPU) memory",
          "raise the executor's memoryOverhead, or lower spark.rapids.memory.pinnedPool.size",
          ("CpuRetryOOM", "CpuSplitAndRetryOOM", "CPU OutOfMemory", "Cud*Exception*\tat *Cuda.hostAllocPinned")),
    Cause("gpu-out-of-memory", "the GPU ran out of memory",
          "use more partitions, lower spark.rapids.sql.batchSizeBytes or spark.rapids.sql.concurrentGpuTasks, "
          "or ask for a larger GPU with --gpu-memory",
          ("GpuRetryOOM", "GpuSplitAndRetryOOM", "GPU OutOfMemory", "Maximum pool size exceeded",
           "Could not allocate native memory", "rapids.jni.SplitAndRetryOOM", "RMM_ERROR_OUT_OF_MEMORY",
           "ai.rapids.cudf.CudaException: out of memory")),
    Cause("rapids-start-failed", "RAPIDS could not initialize CUDA on the executor",
          "run the job again, on a new node; if it fails there too, use the stack's GPU image (--gpu, without `image`) "
          "and remove the spark.rapids.memory.* settings",
          ("cudaErrorInitializationError", "Cud*Exception*\tat *GpuDeviceManager",
           "ExceptionInInitializerError*\tat *GpuDeviceManager"), symptom=True),
    Cause("rapids-native", "RAPIDS could not load its native library",
          "use the stack's GPU image (--gpu, without `image`); in your own image, use the RAPIDS jar for the node's "
          "CPU architecture and CUDA version",
          ("Could not load cudf jni library", "UnsatisfiedLinkError*ai.rapids.cudf",
           "Could not initialize class ai.rapids.cudf", "Could not locate native dependency"), symptom=True),
)
# fmt: on
