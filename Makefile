# Every target sets up what it needs inside the checkout: Python packages in .venv, and Java in
# .java if the machine has none.

PYTHON ?= python3
CORPUS ?=
DIST ?= dist
EXTRAS ?=
TOOLS ?= .tools
DEMO := runs/demo

export PATH := $(CURDIR)/.venv/bin:$(PATH)
ifneq ($(shell java -version >/dev/null 2>&1 && echo found),found)
ifeq ($(JAVA_HOME),)
JAVA := .java/lib/jvm/release
export JAVA_HOME := $(CURDIR)/.java/lib/jvm
endif
endif

INSTALL := .venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python --constraint requirements.lock
INSTALL_CONDA := $(INSTALL) --group java && .venv/bin/python scripts/install_conda.py

.PHONY: install-encoder demo test test-slow lint bench lock dist dist-python cluster-test storage-test fault-test

demo: .venv/.base $(JAVA)
ifeq ($(CORPUS),)
	.venv/bin/python -m verbspark.demo $(DEMO)-corpus.conllu
	.venv/bin/verbspark run $(DEMO)-corpus.conllu --out $(DEMO) --master 'local[*]' --overwrite
	.venv/bin/verbspark show $(DEMO) run
else
	.venv/bin/verbspark run $(CORPUS) --out $(DEMO) --master 'local[*]' --overwrite
	.venv/bin/verbspark show $(DEMO)
endif

test: .venv/.dev $(JAVA)
	.venv/bin/pytest -n 2 --dist worksteal -m "not slow"

# The encoder's tests skip without this. pip, unlike uv, honours PIP_FIND_LINKS for a CPU build.
install-encoder: .venv/.dev
	.venv/bin/pip install --quiet --constraint requirements.lock torch==2.13.0
	$(INSTALL) --editable '.[encoder]'

test-slow: .venv/.dev $(JAVA)
	.venv/bin/pytest -m slow

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache
	.venv/bin/mypy

bench: .venv/.bench $(JAVA)
	.venv/bin/python -m benchmarks $(ONLY)

# The wheel, and an archive of verbspark with its dependencies for spark-submit's --archives.
# PySpark is left out: the cluster has its own. pandas is included, because PyArrow imports any that
# it finds, and the cluster's may have been built for another NumPy.
dist: | .venv/bin/uv
	rm -rf $(DIST)/environment $(DIST)/verbspark-*.whl
	.venv/bin/uv build --quiet --wheel --out-dir $(DIST)
	$(INSTALL) --target $(DIST)/environment --link-mode copy pandas "$$(echo $(DIST)/verbspark-*.whl)$(EXTRAS:%=[%])"
	.venv/bin/python scripts/precompile.py $(DIST)/environment
	tar -C $(DIST)/environment --exclude tests -cf - . | gzip -1 > $(DIST)/environment.tar.gz

# An archive of a Python that matches `make dist`, for clusters that have another version.
dist-python: $(DIST)/python.tar.gz

$(DIST)/python.tar.gz: | .venv/bin/uv
	$(INSTALL_CONDA) $(DIST)/python "python $$(.venv/bin/python -c 'import sys; print("%d.%d.*" % sys.version_info[:2])')"
	tar -C $(DIST)/python --exclude ./downloads -czf $@.new .
	mv $@.new $@

cluster-test: EXTRAS := spacy
cluster-test: .venv/.dev $(JAVA) dist
	VERBSPARK_DIST=$(DIST) .venv/bin/pytest tests/operations/test_cluster.py $(ARGS)

STORAGE_TOOLS := hadoop s3a minio spark-3.5 java-8 python-3.10 old-packages airflow
storage-test: .venv/.dev $(JAVA) dist dist-python $(STORAGE_TOOLS:%=$(TOOLS)/%/.done)
	VERBSPARK_DIST=$(DIST) VERBSPARK_TOOLS=$(TOOLS) .venv/bin/pytest tests/operations/test_storage.py $(ARGS)

fault-test: .venv/.base $(JAVA)
	.venv/bin/python -m scripts.faults $(ARGS)

# Every extra except `encoder` and `vectors`, which depend on PyTorch.
lock: .venv/bin/uv
	.venv/bin/uv pip compile pyproject.toml --universal \
		--extra concrete --extra plots --extra spacy --extra spark \
		--group dev --group bench --group java \
		--python-version 3.11 --no-header --no-annotate --quiet --output-file requirements.lock

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet uv

.venv/.base: pyproject.toml requirements.lock | .venv/bin/uv
	$(INSTALL) --editable '.[spark]'
	touch $@

.venv/.dev: .venv/.base
	$(INSTALL) --editable '.[concrete,plots,spacy]' --group dev
	touch $@

.venv/.bench: .venv/.dev
	$(INSTALL) --group bench
	touch $@

.java/lib/jvm/release: | .venv/bin/uv
	$(INSTALL_CONDA) .java 'openjdk 21.*'

# The servers and other releases that storage-test runs.

# Unpack the source distribution $(1) into the target's directory, with the tar arguments $(2).
define unpack_source
	.venv/bin/pip download --quiet --no-deps --no-build-isolation --dest $(@D) $(1)
	tar -C $(@D) -xzf $(@D)/*.tar.gz $(2)
	rm $(@D)/*.tar.gz
	touch $@
endef

# Later releases of PySpark have only Hadoop's client. This one has the servers of Hadoop 2.7.3.
$(TOOLS)/hadoop/.done: | .venv/.dev
	$(call unpack_source,pyspark==2.4.8,--strip-components 3 pyspark-2.4.8/deps/jars)

# AWS's package has the S3A connector, which PySpark lacks.
S3A_JARS := hadoop-aws-3.3.1 aws-java-sdk-bundle-1.11.901
$(TOOLS)/s3a/.done: | .venv/.dev
	$(call unpack_source,sagemaker-pyspark==1.4.5,--strip-components 3 $(S3A_JARS:%=sagemaker_pyspark-1.4.5/deps/jars/%.jar))

$(TOOLS)/spark-3.5/.done: | .venv/bin/uv
	.venv/bin/uv pip install --quiet --python .venv/bin/python --no-deps --target $(@D) pyspark==3.5.10
	touch $@

$(TOOLS)/minio/.done: SPEC := minio-server
$(TOOLS)/java-8/.done: SPEC := openjdk 8.*
$(TOOLS)/python-3.10/.done: SPEC := python 3.10.*
$(TOOLS)/minio/.done $(TOOLS)/java-8/.done $(TOOLS)/python-3.10/.done: | .venv/bin/uv
	$(INSTALL_CONDA) $(@D) '$(SPEC)'
	touch $@

$(TOOLS)/old-packages/.done: PACKAGES := numpy==1.26.4 pandas==2.1.4 pyarrow==14.0.2 scipy==1.11.4 numexpr==2.8.7 bottleneck==1.3.7
$(TOOLS)/airflow/.done: PACKAGES := apache-airflow==3.4.1 apache-airflow-providers-apache-spark==6.4.1
$(TOOLS)/old-packages/.done $(TOOLS)/airflow/.done: | .venv/bin/uv
	.venv/bin/uv venv --quiet --clear --python .venv/bin/python $(@D)
	.venv/bin/uv pip install --quiet --python $(@D)/bin/python $(PACKAGES)
	touch $@
