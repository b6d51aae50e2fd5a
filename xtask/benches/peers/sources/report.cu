// A small kernel among much host code, as in a framework's extension.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>
#include <variant>
#include <vector>

namespace {

template <class T> __global__ void scale(T* values, int count) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) values[at] = values[at] * 1001 + 1;
}

using Setting = std::variant<long, double, std::string>;

std::map<std::string, Setting> read_settings(const std::filesystem::path& path) {
  static const std::regex entry(R"((\w+)\s*=\s*(.*))"), whole(R"(-?\d+)"), real(R"(-?\d*\.\d+)");
  std::map<std::string, Setting> settings;
  std::ifstream file(path);
  std::smatch match;
  for (std::string line; std::getline(file, line);) {
    if (!std::regex_match(line, match, entry)) continue;
    const std::string value = match[2];
    settings[match[1]] = std::regex_match(value, whole)  ? Setting(std::stol(value))
                         : std::regex_match(value, real) ? Setting(std::stod(value))
                                                         : Setting(value);
  }
  return settings;
}

template <class T> std::string measure(int count) {
  std::mt19937_64 random(count);
  std::vector<T> values(count);
  std::generate(values.begin(), values.end(), [&] { return T(std::normal_distribution<>(0, 9)(random)); });
  T* device = nullptr;
  cudaMalloc(&device, count * sizeof(T));
  cudaMemcpy(device, values.data(), count * sizeof(T), cudaMemcpyDefault);
  scale<<<(count + 255) / 256, 256>>>(device, count);
  cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDefault);
  cudaFree(device);

  std::stable_sort(values.begin(), values.end());
  std::unordered_map<T, int> histogram;
  for (T value : values) ++histogram[value];
  std::ostringstream text;
  for (const auto& [value, times] : std::map<T, int>(histogram.begin(), histogram.end())) {
    text << value << ": " << times << '\n';
  }
  return text.str();
}

}  // namespace

std::string report(const std::filesystem::path& settings) {
  const int count = std::get<long>(read_settings(settings).at("count"));
  std::future<std::string> parts[] = {std::async(measure<float>, count), std::async(measure<double>, count),
                                      std::async(measure<int>, count), std::async(measure<long>, count)};
  std::string all;
  for (auto& part : parts) all += part.get();
  return std::regex_replace(all, std::regex("\n+"), "\n");
}
