# make entities | features | train | eval   CORPUS=PATH WORK=DIR RECIPE=NAME KG=PATH GALLERY=DIR SET="a=1 b=2"
# make summaries | captions   CORPUS=PATH WORK=DIR OUTPUT=FILE WORDS=25-30
# TASK=caption trains or scores the captioner, GPUS=N trains in N processes, ARGS passes options on.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
COMMANDS := help install demo test test-gpu lint bench train eval reproduce status summaries captions
# Any other goal is a stage or a group of stages, so that installed ones work too.
STAGES := $(filter-out $(COMMANDS) .%,$(MAKECMDGOALS))

# A user's value is text: make expands it neither here nor for the environment.
unexport CORPUS WORK RECIPE KG GALLERY CACHE SET TASK CHECKPOINT OUTPUT WORDS GPUS ARGS
MAKEOVERRIDES :=
quote = '$(subst ','\'',$1)'
given = $(value $1)
option = $(if $(call given,$2),--$1 $(call quote,$(call given,$2)))
SHARED = $(call option,each-setting,SET) $(call option,recipe,RECIPE) $(call option,gallery,GALLERY)
OPTIONS = $(SHARED) $(call option,corpus,CORPUS) $(call option,work,WORK) $(call option,kg,KG) \
	$(call option,cache,CACHE) $(call given,ARGS)
INPUT_OPTIONS = $(SHARED) $(or $(call option,work,WORK),--work work) $(call option,output,OUTPUT) \
	$(call option,checkpoint,CHECKPOINT) $(call given,ARGS) \
	$(if $(call given,CORPUS),-- $(call quote,$(call given,CORPUS)))
STANDFIRST = $(BIN)/standfirst
TRAINER = $(if $(call given,GPUS),$(BIN)/torchrun $(call option,nproc-per-node,GPUS) \
	--master-addr 127.0.0.1 -m standfirst,$(STANDFIRST))

.PHONY: $(COMMANDS) $(STAGES)

help:
	@echo "make demo | test | test-gpu | lint | bench"
	@sed -n 's/^# //;1,3p' Makefile

install: $(INSTALLED) .links
	@echo "$(CURDIR)/.links" > "$$($(BIN)/python -c 'import site; print(*site.getsitepackages()[:1])')/standfirst-links.pth"

# Editors and mypy cannot follow the package's folder mapping, so they read a tree of links.
.links: app
	@rm -rf $@ && mkdir -p $@/standfirst
	@for path in app/[a-z]* app/__*.py data model pipeline runtime; do \
		ln -s ../../$$path $@/standfirst; done

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv >&2
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]' >&2
	@# InsightFace asks for the OpenCV that needs libGL, and RapidOCR for the one that does not.
	$(BIN)/python -m pip install --constraint constraints.txt --quiet --force-reinstall --no-deps \
		opencv-python-headless >&2
	@touch $@

$(STAGES): $(INSTALLED)
	@$(STANDFIRST) run $@ $(OPTIONS)

demo status: $(INSTALLED)
	@$(STANDFIRST) $@ $(OPTIONS)

summaries: $(INSTALLED)
	@$(STANDFIRST) summarize $(call option,words,WORDS) $(INPUT_OPTIONS)

captions: $(INSTALLED)
	@$(STANDFIRST) caption $(INPUT_OPTIONS)

eval: $(INSTALLED)
	@$(STANDFIRST) eval $(call option,task,TASK) $(call option,checkpoint,CHECKPOINT) \
		$(call option,words,WORDS) $(OPTIONS)

train: $(INSTALLED)
	@$(TRAINER) train $(call option,task,TASK) $(OPTIONS)

reproduce: $(INSTALLED)
	@$(TRAINER) reproduce $(OPTIONS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(call given,ARGS)

# It installs nothing, since a GPU machine may have no network.
test-gpu: GPU_PYTHON = PYTHONPATH=.links $(if $(wildcard $(INSTALLED)),$(BIN)/python,$(PYTHON))
test-gpu: .links
	$(GPU_PYTHON) -m pytest --confcutdir tests/gpu tests/gpu $(call given,ARGS)
	$(GPU_PYTHON) benchmarks/gpu.py
	$(GPU_PYTHON) benchmarks/gpu_captions.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(INSTALLED)
	STANDFIRST_TEST_DATA="$${STANDFIRST_TEST_DATA:-$(wildcard ../shared/data)}" \
		$(BIN)/python benchmarks/run.py $(call given,ARGS)
