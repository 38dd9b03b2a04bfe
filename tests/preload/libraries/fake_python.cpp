// An interpreter that claims the version in FAKE_PYTHON, and whose frames are nonsense.
#include <array>
#include <cstdint>
#include <cstdlib>

extern "C" {

int PyCode_Type, PyUnicode_Type;

const char* Py_GetVersion() { return getenv("FAKE_PYTHON"); }
int Py_IsInitialized() { return 1; }
int PyCode_Addr2Line() { abort(); }

void* PyGILState_GetThisThreadState() {
  static std::array<uintptr_t, 32> frame;
  static std::array<uintptr_t, 32> state;
  frame.fill(0x1234560);
  state.fill(getenv("FAKE_FRAME") != nullptr ? reinterpret_cast<uintptr_t>(frame.data()) : 0x1234560);
  return state.data();
}
}
