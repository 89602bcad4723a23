"""Libraries that are missing, or whose versions do not belong together."""

from sparkeks.base.findings import Cause

_ADD_JAR = "with --packages GROUP:ARTIFACT:VERSION or --jars; an admin can add it for every job with image.jars"
_VERSIONS = "the stack's Spark 4 has Scala 2.13, and its Spark 3.5 has Scala 2.12"


def _lacks(package: str) -> tuple[str, ...]:
    """Return the JVM's messages for a jar that was compiled against another version of this package."""
    return f"NoSuchMethodError: {package}.", f"NoClassDefFoundError: {package.replace('.', '/')}/"


# fmt: off
CAUSES = (
    Cause("scala-version", "one of the job's jars was built for a different Scala version than Spark's",
          f"use the build of each jar whose suffix, _2.12 or _2.13, matches Spark's Scala version; {_VERSIONS}",
          (*_lacks("scala"), "ClassNotFoundException: scala.", "NoSuchMethodError*.$init$(",
           "NoClassDefFoundError: *$class"), harmless_as_warning=True),
    Cause("pyspark-version", "the Python code and the JVM are from different releases of Spark or of a connector",
          "remove pyspark from your image or archive, and give a connector's Python package the version of its jar; "
          "if you call the JVM yourself, check the types of the arguments",
          ("py4j.Py4JException: Method*does not exist", "py4j.Py4JException: Constructor*does not exist",
           "Py4JError: org.apache.spark.*does not exist in the JVM",
           "Can't get attribute*on <module 'pyspark.")),
    Cause("spark-version", "one of the job's jars was built for a different Spark version",
          "use the release of that library that is built for the job's Spark and Scala versions, or choose the "
          "matching Spark with --spark; the first stack frame below the error shows which library it is",
          (*_lacks("org.apache.spark"), "AbstractMethodError*org.apache.spark.",
           "IncompatibleClassChangeError*org.apache.spark.", "NoSuchFieldError*org.apache.spark.",
           "VerifyError*org.apache.spark."), harmless_as_warning=True),
    Cause("java-version", "the job's code or one of its libraries does not support this Java version",
          "compile for Java 17, which the stack's images have (javac --release 17), and use libraries that support it",
          ("UnsupportedClassVersionError", "Unsupported class file major version", "getSubject is not supported",
           "getSubject is supported only if a security manager", "NoSuchMethodError: java.",
           "NoSuchMethodError: sun.", "java.nio.DirectByteBuffer.<init>(long, int) not available",
           "NoClassDefFoundError: javax/xml/bind"), harmless_as_warning=True),
    Cause("java-modules", "a library uses a part of the JDK that Java 17 no longer allows access to",
          "upgrade the library, or add --add-opens=MODULE/PACKAGE=ALL-UNNAMED, for the module and package in the "
          "message, to spark.driver.extraJavaOptions and spark.executor.extraJavaOptions",
          ("InaccessibleObjectException", "module * does not export * to unnamed module"), harmless_as_warning=True),
    Cause("class-path-differs", "the driver and the executors do not load the same classes",
          "give both the same image, and add your jars with --jars or --packages, which reach both, instead of "
          "extraClassPath; remove userClassPathFirst, and leave Spark's and Scala's classes out of your own jar",
          ("cannot assign instance of*to field", "local class incompatible", "unread block data",
           "Invalid lambda deserialization", "KryoException: Unable to find class",
           "Encountered unregistered class ID", "Failed to register classes with Kryo")),
    Cause("connector-missing", "the job uses a data source or catalog whose connector is not on the class path",
          f"check the spelling of the format or class, then add the connector {_ADD_JAR}",
          ("DATA_SOURCE_NOT_FOUND", "Failed to find data source", "Failed to find the data source",
           "Cannot find catalog plugin class", "because Hive classes are not found",
           "ClassNotFoundException: *.DefaultSource")),
    Cause("filesystem-missing", "Hadoop has no file system for the scheme of this path",
          f"correct the start of the path, or add that file system's connector {_ADD_JAR}",
          ("No FileSystem for scheme",), harmless_as_warning=True),
    Cause("package-unresolved", "a Maven package could not be downloaded",
          "check its group, artifact and version, including the Scala suffix; name other repositories with "
          "--repositories; if pods have no outbound access, pass the jar with --jars",
          ("[unresolved dependency: ", "[download failed: ")),
    Cause("jar-signature", "the job's jar contains signature files that were copied from its dependencies",
          "exclude META-INF/*.SF, META-INF/*.DSA and META-INF/*.RSA when you build the jar",
          ("Invalid signature file digest",)),
    Cause("python-package-version", "the job's Python packages have versions that do not work together",
          "pin versions that support each other and the image's Python in the file that you give to --requirements; "
          "the image already has pandas, NumPy and PyArrow, and keeps them unless you pin them too",
          ("numpy.dtype size changed", "numpy.core.multiarray failed to import", "_ARRAY_API not found",
           "module 'numpy' has no attribute", "was removed in the NumPy 2.0 release", "No module named 'numpy._core",
           "object has no attribute 'iteritems'", "UNSUPPORTED_PACKAGE_VERSION", "must be installed; however, your",
           "ImportError*undefined symbol", "ImportError*GLIBC*not found")),
    Cause("python-module-missing", "a Python module is not installed",
          "send your own modules with --py-files, and install packages with --requirements",
          ("ModuleNotFoundError: No module named", "ImportError: No module named", "[PACKAGE_NOT_INSTALLED]",
           "must be installed; however, it was not found")),
    Cause("python-version", "the driver and the executors run different Python versions",
          "give both the same image, and remove PYSPARK_PYTHON and PYSPARK_DRIVER_PYTHON from the job",
          ("PYTHON_VERSION_MISMATCH", "Python in worker has different version")),
    Cause("python-missing", "Spark cannot start the Python interpreter",
          "remove PYSPARK_PYTHON and spark.pyspark.python from the job, and use an image that has Python, "
          "as the stack's images do",
          ('Cannot run program "*python*error=',)),
    Cause("image-mismatch", "the job's settings name a class of sparkeks that is not in the job's image",
          "render the job again after you change its image, or remove the settings that name sparkeks.spark",
          ("ClassNotFoundException: sparkeks.spark.",)),
)

CLASS_MISSING = Cause(
    "class-missing", "a Java class is not on the class path", f"correct the class's name, or add its jar {_ADD_JAR}",
    ("java.lang.ClassNotFoundException", "java.lang.NoClassDefFoundError", "Error: Failed to load class",
     "Could not find or load main class", "'JavaPackage' object is not callable"), harmless_as_warning=True)

BROAD = (
    Cause("library-version", "the class path has another version of a library than the code was built with",
          "use the version that Spark ships with, drop the second copy with --exclude-packages, or shade (relocate) "
          "the library in your jar; the class in the message shows which library it is",
          ("java.lang.NoSuchMethodError", "java.lang.NoSuchFieldError", "java.lang.AbstractMethodError",
           "IncompatibleClassChangeError", "java.lang.VerifyError", "java.lang.IllegalAccessError",
           "java.lang.LinkageError", "requires Jackson Databind version", "Incompatible Jackson version",
           "Could not deserialize ATN with version", "Multiple sources found for", "ServiceConfigurationError*subtype"),
          harmless_as_warning=True),
    Cause("native-library", "a native library is missing, or was built for a different CPU architecture",
          "add the library to your image, or run on x86 nodes by setting kubernetes.io/arch: amd64 in the nodeSelector",
          ("java.lang.UnsatisfiedLinkError", "Error: *cannot open shared object file"), harmless_as_warning=True),
    Cause("class-init-failed", "a class could not be initialized because of an earlier error",
          "look for the first ExceptionInInitializerError in the log of the same pod",
          ("NoClassDefFoundError: Could not initialize class",), symptom=True, harmless_as_warning=True),
    CLASS_MISSING,
)
# fmt: on
