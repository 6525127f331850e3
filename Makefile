SHELL := bash
RUN := source scripts/env.sh && export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST &&
# .venv is installed uncompiled, so without bytecode caches every process would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE
PACKAGES := wbik_core wbik_ros wbik_bringup wbik_tests
MANIFESTS := colcon.meta $(wildcard */package.xml */setup.py */setup.cfg wbik_msgs/CMakeLists.txt wbik_msgs/*/* \
	wbik_bringup/config wbik_bringup/launch wbik_moveit/CMakeLists.txt wbik_moveit/plugin.xml wbik_moveit/*/*)

.PHONY: env demo test lint warmup browser bench soak reference lock clean

env: install/.built

.venv/.installed: $(wildcard requirements/common.in requirements/wheels.txt) scripts/make_venv.sh
	@echo "Installing dependencies into .venv (a few minutes, once)"
	bash scripts/make_venv.sh
	@touch $@

install/.built: .venv/.installed $(MANIFESTS)
	$(RUN) PYTHONWARNINGS=ignore python -m colcon build --symlink-install
	@touch $@

demo: env
	@$(RUN) python -m wbik_bringup.demo $(ARGS)

lint: env
	$(RUN) ruff check . && ruff format --check .
	$(RUN) mypy $(foreach package,$(PACKAGES),$(package)/$(package)) scripts
	$(RUN) lint-imports

warmup: env
	$(RUN) wbik warmup

browser: env
	bash scripts/fetch_browser.sh

test: env
	$(MAKE) --jobs=3 --output-sync --no-print-directory lint warmup browser
	$(RUN) pytest -n 2 --dist loadfile $(if $(filter-out 0,$(STRICT)),-p wbik_tests.strict) $(ARGS)

bench: env
	$(RUN) python -m wbik_tests.bench $(ARGS)

soak: env
	$(RUN) python -m wbik_tests.soak $(ARGS)

reference: env
	$(RUN) python -m wbik_tests.reference

# Needs uv. Keeps the pinned versions where it can; ARGS=--upgrade moves them.
lock:
	uv pip compile --quiet --python-version 3.11 --no-annotate --no-header $(ARGS) \
		requirements/wheels.in -o requirements/wheels.txt

clean:
	rm -rf build install log out
