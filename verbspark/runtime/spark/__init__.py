"""The Spark engine and the Hadoop storage back end."""
