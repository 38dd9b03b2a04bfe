#include "scenario.h"

int main(int count, char** arguments) {
  const auto found = count > 1 ? scenarios().find(arguments[1]) : scenarios().end();
  if (found == scenarios().end()) {
    fputs("no such scenario\n", stderr);
    return 2;
  }
  found->second(Arguments(arguments + 2, arguments + count));
  return 0;
}
