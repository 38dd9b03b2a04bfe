# Writes the linker script that exports the calls of one driver version. Usage: awk -v version=10020
BEGIN { FS = "[(), ]"; print "{ global:" }
/^(STREAM_|SYNC_)?CALL\(/ && $6 + 0 <= version {
  print "  " $2 $4 ";"
  if ($1 != "CALL") print "  " $2 $4 ($1 == "SYNC_CALL" ? "_ptds;" : "_ptsz;")
}
END { print "local: *; };" }
