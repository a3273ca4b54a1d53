# An image for conf/kubernetes.conf; an untested example. Build it on the image's platform:
#     make dist dist-python && docker build --file conf/Dockerfile --tag IMAGE .
# Add your storage's jars, such as hadoop-aws, to /opt/spark/jars.

ARG SPARK_IMAGE=apache/spark:latest
FROM $SPARK_IMAGE

# The image's own Python is 3.10, and verbspark needs 3.11 or later.
ADD dist/python.tar.gz /opt/verbspark/python
ADD dist/environment.tar.gz /opt/verbspark/environment
COPY jobs /opt/verbspark/jobs
ENV PYTHONPATH=/opt/verbspark/environment
