// From GCC 13 on, <iostream> leaves it to the library to make std::cout and its like, and marks that
// with this symbol. An older library waits to be asked.
#include <ios>

namespace std {
[[gnu::visibility("hidden")]] void ios_base_library_init() {}
}

[[gnu::init_priority(101)]] static std::ios_base::Init streams;
