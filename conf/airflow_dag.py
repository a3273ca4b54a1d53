"""An Airflow 3 DAG that reprocesses a corpus every night. Copy it, and edit the constants.

The connection `spark_default` gives the master. A retry resumes the failed attempt.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

CHECKOUT = "/opt/verbspark"  # on Airflow's workers, after `make dist dist-python`
CLUSTER = "yarn"  # or "standalone"
CORPUS = "hdfs:///corpus"
RUNS = "hdfs:///runs"

# Unique for scheduled and manual runs. HDFS allows no colon in a name.
RUN = RUNS + "/{{ dag_run.run_after.strftime('%Y%m%dT%H%M%S') }}"

# The properties files have relative paths, and a task has no fixed working directory.
ARCHIVES = f"{CHECKOUT}/dist/environment.tar.gz#environment,{CHECKOUT}/dist/python.tar.gz#python"
CLUSTER_OPTIONS = {
    # Without `deploy_mode`, Airflow cannot kill the application on a timeout.
    "yarn": {"deploy_mode": "cluster", "conf": {"spark.yarn.dist.archives": ARCHIVES}},
    "standalone": {
        "deploy_mode": "client",
        "env_vars": {"PYTHONPATH": f"{CHECKOUT}/dist/environment"},
        "conf": {
            "spark.archives": ARCHIVES,
            "spark.pyspark.python": "./python/bin/python",
            "spark.pyspark.driver.python": f"{CHECKOUT}/dist/python/bin/python",
        },
    },
}


def create_task(job: str, *arguments: str) -> SparkSubmitOperator:
    """Return a task that submits jobs/`job`.py with `arguments`."""
    return SparkSubmitOperator(
        task_id=job,
        name=f"verbspark-{job}",
        application=f"{CHECKOUT}/jobs/{job}.py",
        application_args=list(arguments),
        properties_file=f"{CHECKOUT}/conf/{CLUSTER}.conf",
        durable=False,  # a retry submits the job again, and needs no access to YARN's REST API
        execution_timeout=timedelta(hours=6),
        retries=3,
        **CLUSTER_OPTIONS[CLUSTER],
    )


with DAG(
    "verbspark",
    schedule="0 2 * * *",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,  # one run covers all missed days
    max_active_runs=1,  # two runs that continue the same one would issue conflicting ids
):
    reprocess = create_task("run", CORPUS, "--out", RUN, "--from", RUNS)
    reprocess >> create_task("status", RUN, "--check")
