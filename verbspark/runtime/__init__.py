"""Task execution and stage storage, on threads or on Spark."""
