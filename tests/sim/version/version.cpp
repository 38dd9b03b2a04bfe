#include "../entry.h"

const int sim::kDriverVersion = SIM_VERSION;
