package org.apache.spark.sql.catalyst.plans.logical;

/**
 * An empty marker that Spark removed in 4.1.2. Without it, Delta before 4.3 cannot load its ALTER
 * TABLE commands, and RAPIDS supports no later Delta. A Spark that still has the marker comes first
 * on the class path.
 */
public interface IgnoreCachedData {}
