PYTHON ?= python3.14
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/pip install -q

.PHONY: demo test lint api figures suite bench gpu-bench gpu-census

demo: $(VENV)/.base
	$(BIN)/python experiments/demo.py

# With huge pages and larger free lists in glibc's malloc, XLA compiles about a tenth faster.
test lint: export GLIBC_TUNABLES = glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=65535:glibc.malloc.top_pad=67108864

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

api: $(VENV)/.base
	$(BIN)/python scripts/generate_api_reference.py

# Runs are saved under runs/figures, so an interrupted study resumes.
STUDIES ?= $(foreach topic,thesis office beyond surveyed,$(sort $(wildcard experiments/$(topic)/*.py)))
figures: $(VENV)/.base
	set -e; for study in $(filter-out %/runs.py,$(STUDIES)); do \
		PYTHONPATH=experiments $(BIN)/python -P $$study; \
	done

# Runs are saved under runs/suite, so an interrupted suite resumes.
LEARNERS ?= stable-svc
suite: $(VENV)/.dev
	PYTHONPATH=.:$$PYTHONPATH $(BIN)/python experiments/suite.py $(LEARNERS) $(SUITE_FLAGS)

bench: $(VENV)/.bench
	$(BIN)/python experiments/benchmark/run.py

# This needs a GPU, and compute-sanitizer from the CUDA toolkit.
gpu-bench: $(VENV)/.dev
	$(BIN)/pip install -q -e ".[cuda]" cupy-cuda13x
	$(BIN)/pytest -q tests/kernel
	$(BIN)/python experiments/benchmark/gpu.py
	compute-sanitizer --error-exitcode 1 $(BIN)/pytest -q tests/kernel/test_memory.py
	compute-sanitizer --error-exitcode 1 --tool racecheck $(BIN)/pytest -q tests/kernel/test_memory.py

# The GPU compilers take about 1 GB, so they are installed separately and the tests do not use them.
CUDA ?= $(VENV)/cuda-compiler
gpu-census: $(VENV)/.base
	test -d $(CUDA) || { JAX_VERSION=$$($(BIN)/python -c 'import jax; print(jax.__version__)'); \
		$(BIN)/pip install -q --no-deps --target $(CUDA) \
		jax-cuda13-pjrt==$$JAX_VERSION jax-cuda13-plugin==$$JAX_VERSION nvidia-cuda-nvcc nvidia-nvvm \
		nvidia-cuda-nvrtc cuda-bindings cuda-pathfinder; }
	LD_LIBRARY_PATH=$(CUDA)/nvidia/cu13/lib PYTHONPATH=$(CUDA) \
		JAX_PLATFORMS=cpu $(BIN)/python experiments/benchmark/gpu_census.py

# The target is pip, because a failed `venv` can leave python behind without it.
$(BIN)/pip:
	@command -v $(PYTHON) >/dev/null || { \
		echo "$(PYTHON) was not found. Install Python 3.14, or run make with PYTHON=/path/to/python." >&2; \
		exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

# gymnax's declared dependencies would downgrade jax, so it is installed without them.
$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(INSTALL) -e ".[$*]"
	$(INSTALL) --no-deps gymnax==1.1.0
	@touch $@ $(VENV)/.base
