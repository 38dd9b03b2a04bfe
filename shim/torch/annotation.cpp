#include "torch/annotation.h"

#include <array>
#include <cerrno>

#include "base/message.h"
#include "base/python.h"
#include "intercept/ranges.h"
#include "intercept/session.h"
#include "origin/python_frames.h"

extern "C" const char gshim_torch_script[];

namespace gshim {
namespace {

using python::Object;

// PyMethodDef. It and all the functions here are in Python's stable ABI.
struct Method {
  const char* name;
  Object* (*function)(Object* self, Object* arguments);
  int flags = 1;  // METH_VARARGS
  const char* documentation = nullptr;
};

struct PythonApi {
  int (*holds_gil)();
  Object* (*build)(const char*, ...);
  int (*parse)(Object*, const char*, ...);
  Object* (*builtins)();
  Object* (*new_function)(Method*, Object*, Object*);
  int (*set_item)(Object*, const char*, Object*);
  Object* (*compile)(const char*, const char*, int);
  Object* (*evaluate)(Object*, Object*, Object*);
  void (*release)(Object*);
  void (*clear_error)();

  bool bind() {
    using python::bind;
    return bind(holds_gil, "PyGILState_Check") && bind(build, "Py_BuildValue") && bind(parse, "PyArg_ParseTuple") &&
           bind(builtins, "PyEval_GetBuiltins") && bind(new_function, "PyCFunction_NewEx") &&
           bind(set_item, "PyDict_SetItemString") && bind(compile, "Py_CompileString") &&
           bind(evaluate, "PyEval_EvalCode") && bind(release, "Py_DecRef") && bind(clear_error, "PyErr_Clear");
  }
};

PythonApi g_api;
const Domain* g_domain;  // its own, so that it never unbalances the script's ranges

// Each of the script's calls takes up to two byte strings, and returns None.
template <void (*Action)(const char*, const char*)>
Object* method(Object* /*self*/, Object* arguments) {
  const char* first = "";
  const char* second = "";
  if (g_api.parse(arguments, "|yy", &first, &second) == 0) return nullptr;
  Action(first, second);
  return g_api.build("");
}

void push(const char* label, const char* /*unused*/) { ranges::push(*g_domain, label); }
void pop(const char* /*unused*/, const char* /*unused*/) { ranges::pop(*g_domain); }
void complain(const char* text, const char* /*unused*/) { say("%s", text); }
void rename_file(const char* file, const char* name) { python_frames::rename_file(file, name); }

void start_log(const char* /*unused*/, const char* /*unused*/) {
  session::configure();
  session::start();
}

std::array<Method, 5> g_methods = {{{"push", method<push>},
                                    {"pop", method<pop>},
                                    {"complain", method<complain>},
                                    {"rename_file", method<rename_file>},
                                    {"start_log", method<start_log>}}};

bool run_script() {
  constexpr int kFileInput = 257;
  Object* calls = g_api.build("{}");
  if (calls == nullptr) return false;
  for (Method& each : g_methods) {
    Object* function = g_api.new_function(&each, nullptr, nullptr);
    if (function != nullptr) g_api.set_item(calls, each.name, function);
    g_api.release(function);
  }
  Object* globals = g_api.build("{sssOsN}", "__name__", "gshim", "__builtins__", g_api.builtins(), "SHIM", calls);
  Object* code = globals != nullptr ? g_api.compile(gshim_torch_script, "<gshim>", kFileInput) : nullptr;
  Object* result = code != nullptr ? g_api.evaluate(code, globals, globals) : nullptr;
  for (Object* object : {result, code, globals}) g_api.release(object);
  return result != nullptr;
}

}  // namespace

void offer_torch_annotation() {
  const int error = errno;
  if (session::annotates_torch() && g_api.bind() && g_api.holds_gil() != 0) {
    g_domain = &ranges::domain_named("gshim");
    if (!run_script()) {
      g_api.clear_error();
      say("GSHIM_TORCH is off: it needs CPython 3.6 or later; the script runs on");
    }
  }
  errno = error;
}

}  // namespace gshim
