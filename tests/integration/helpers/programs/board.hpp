#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <stdexcept>
#include <string>

// A board is a file that a test makes, and shares with all the processes that it runs.
template <typename Board>
Board& map_board(const std::string& path) {
  void* memory =
      ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, ::open(path.c_str(), O_RDWR), 0);
  if (memory == MAP_FAILED) throw std::runtime_error("cannot map " + path);
  return *static_cast<Board*>(memory);
}
