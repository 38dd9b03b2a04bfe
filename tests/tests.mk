# The simulated driver: build/sim/VERSION/libcuda.so.1 has the calls of that CUDA version.

SIM_SOURCES := $(filter-out %/version.cpp,$(wildcard tests/sim/*.cpp))
SIM_OBJECTS := $(call objects,$(SIM_SOURCES))
SIM_VERSIONS := 10020 11000 11080 12020 13020 14000
SIMS := $(SIM_VERSIONS:%=$(BUILD)/sim/%/libcuda.so.1)
SIM := $(BUILD)/sim/13020/libcuda.so.1
$(SIM_OBJECTS) $(SIMS): FLAGS = $(CUDA_FLAGS) -fPIC -fvisibility=hidden

$(BUILD)/sim/%/libcuda.so.1: tests/sim/version.cpp tests/sim/exports.awk $(SIM_OBJECTS)
	@mkdir -p $(@D)
	@echo '  LINK $@'
	@awk -v version=$* -f tests/sim/exports.awk $(SIM_SOURCES) > $(@D)/exports.map
	@$(COMPILE) -DSIM_VERSION=$* -shared -o $@ $< $(SIM_OBJECTS) -static-libstdc++ \
	  -Wl,-soname,libcuda.so.1,-Bsymbolic,--version-script=$(@D)/exports.map,-z,nodelete
	@ln -sf libcuda.so.1 $(@D)/libcuda.so

.PHONY: sims
sims: $(SIMS)
