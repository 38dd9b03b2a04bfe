// Debian 12 and Ubuntu 22.04 have Catch2 2; later releases have 3.
#pragma once

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif
