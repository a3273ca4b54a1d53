"""The only module that uses PySpark's private API. Review it for each new PySpark release."""

from threading import Thread
from typing import Any


def get_active_context() -> Any:
    """Return the active SparkContext, or None."""
    from pyspark import SparkContext

    return SparkContext._active_spark_context


def launch_jvm(conf: Any) -> None:
    """Start the JVM with the SparkConf `conf`, or attach to spark-submit's, without a context."""
    from pyspark import SparkContext

    SparkContext._ensure_initialized(conf=conf)


def stop_context(context: Any) -> None:
    """Stop `context` without waiting for its accumulator server, which polls once a second."""
    server, context._accumulatorServer = context._accumulatorServer, None
    context.stop()
    if server:
        Thread(target=server.shutdown, daemon=True).start()


def is_connect_session(session: Any) -> bool:
    """Return whether `session` is a Spark Connect client."""
    return type(session).__module__.startswith("pyspark.sql.connect")


def get_jvm(context: Any) -> Any:
    """Return the Py4J view of the JVM of `context`."""
    return context._jvm


def get_hadoop_configuration(context: Any) -> Any:
    """Return the Hadoop Configuration of `context`, not a copy."""
    return context._jsc.hadoopConfiguration()


def union_partitionwise(left: Any, right: Any) -> Any:
    """Concatenate the partitions of equal index of `left` and `right`, RDDs of one partitioner.

    `RDD.union` would first pass both through Python, to make their batch sizes equal.
    """
    from pyspark import RDD

    java_rdd = left._jrdd.union(right._jrdd)
    assert java_rdd.partitions().size() == left.getNumPartitions()
    return RDD(java_rdd, left.context, left._jrdd_deserializer)


def disable_globs(reader: Any) -> Any:
    """Return the DataFrameReader `reader`, set to take its paths literally."""
    return reader.option("__globPaths__", False)


def to_arrow_batch_rdd(frame: Any) -> Any:
    """Return the DataFrame `frame` as an RDD of serialised Arrow record batches."""
    from pyspark import RDD
    from pyspark.serializers import NoOpSerializer

    java_rdd = frame._jdf.toArrowBatchRdd().toJavaRDD()
    serializer: Any = NoOpSerializer()
    return RDD(java_rdd, frame.sparkSession.sparkContext, serializer)
