"""The DataFrame API. The Spark back end of the engine is in `runtime.spark`."""
