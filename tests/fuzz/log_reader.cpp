// libFuzzer target: the whole path from a file to the printed summary.
#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "print/summary_printer.h"
#include "read/run_reader.h"

namespace {

using namespace gshim;

uint32_t checksum(const void* data, size_t bytes) {
  return static_cast<uint32_t>(crc32_z(0, static_cast<const Bytef*>(data), bytes));
}

// Mutation alone never gets past a checksum.
void mend_checksums(std::string& log) {
  format::FileHeader file{};
  if (log.size() < sizeof(file) + sizeof(format::WriteStatus)) return;
  memcpy(&file, log.data(), sizeof(file));
  const std::string process = log.substr(sizeof(file) + sizeof(format::WriteStatus), file.process_bytes);
  file.process_checksum = checksum(process.data(), process.size());
  file.checksum = checksum(&file, sizeof(file) - sizeof(file.checksum));
  memcpy(log.data(), &file, sizeof(file));

  const std::string_view marker(reinterpret_cast<const char*>(&format::kSyncMarker), sizeof(format::kSyncMarker));
  format::BlockHeader block{};
  for (size_t at = log.find(marker); at < log.size() - sizeof(block); at = log.find(marker, at + sizeof(block))) {
    memcpy(&block, &log[at], sizeof(block));
    const std::string_view payload = std::string_view(log).substr(at + sizeof(block), block.payload_bytes);
    block.payload_checksum = checksum(payload.data(), payload.size());
    block.checksum = checksum(&block, sizeof(block) - sizeof(block.checksum));
    memcpy(&log[at], &block, sizeof(block));
  }
}

void summarise(const std::string& log, size_t variant) {
  static const std::string path = "input-" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << log;
  events::Run run;
  analyse::SummaryBuilder builder(run, variant % 2 == 0 ? analyse::RangeDetail::Top : analyse::RangeDetail::All);
  try {
    read::read_run(path, {}, run, builder);
  } catch (const events::InputError&) {
    return;
  }
  print::Style style;
  style.csv = variant % 3 == 0;
  style.terminal_width = variant % 3 == 1 ? 40 + variant % 100 : 0;
  std::ostringstream out;
  print::print_summary(out, out, builder.finish(3, 3), style, variant % 5 == 0);
  for (const char byte : out.str()) {
    if (byte != '\n' && static_cast<unsigned char>(byte) < ' ') abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string log(reinterpret_cast<const char*>(data), size);
  if (size % 8 != 0) mend_checksums(log);
  summarise(log, size);
  return 0;
}
