// The C++ library's own handler would link in its demangler, a tenth of the library. No exception reaches this one.
#include <cstdlib>
#include <exception>

void __gnu_cxx::__verbose_terminate_handler() { abort(); }
