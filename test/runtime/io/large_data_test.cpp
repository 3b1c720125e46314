// Files that span many blocks, and variables that span many chunks.
#include <algorithm>

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "graph/rng.hpp"
#include "graph/storage.hpp"
#include "io/data_set.hpp"
#include "io/number_buffer.hpp"
#include "scratch_folder.hpp"

namespace stanc {
namespace {

bool counts_up(Reals numbers) {
  return std::ranges::all_of(numbers, [next = 0.0](Real x) mutable { return x.is(next++); });
}

NumberBuffer counting_to(std::size_t count) {
  NumberBuffer buffer;
  for (std::size_t k = 0; k < count; ++k) buffer.push_back(static_cast<double>(k));
  return buffer;
}

TEST(NumberBuffer, KeepsEveryNumberAcrossItsChunks) {
  for (const std::size_t count :
       {0UL, 1UL, 16UL, 17UL, 1000UL, 2 * kFewestMappedReals, 3 * kFewestMappedReals + 1}) {
    NumberBuffer buffer = counting_to(count);
    EXPECT_EQ(buffer.size(), count);
    const Value value = buffer.take({static_cast<int>(count)});
    EXPECT_TRUE(counts_up(value.reals())) << count;
    EXPECT_TRUE(buffer.empty());
  }
}

TEST(NumberBuffer, NeverHoldsItsNumbersTwice) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "the sanitizer's own memory would count";
#endif
  const auto peak_bytes = [](int count) {
    const pid_t child = fork();
    if (child == 0) _exit(counting_to(count).take({count}).size() == count ? 0 : 1);
    int status = 1;
    rusage usage{};
    wait4(child, &status, 0, &usage);
    EXPECT_EQ(status, 0);
    return 1024.0 * static_cast<double>(usage.ru_maxrss);
  };
  // Just past a power of two, which is the worst size for a buffer that doubles.
  constexpr int kCount = (1 << 23) + 1;
  EXPECT_LT(peak_bytes(kCount) - peak_bytes(1), 1.4 * sizeof(double) * kCount);
}

TEST(LargeData, JsonDecimalsOfEveryLengthAreTheNearestDoubles) {
  Rng rng(1);
  const auto digits = [&](std::size_t count) {
    std::string text;
    while (text.size() < count) text += static_cast<char>('0' + rng() % 10);
    return text;
  };
  std::vector<std::string> numbers = {"1", "-0", "-0.0", "0.1"};
  while (numbers.size() < 20'000) {
    std::string text = rng() % 2 == 0 ? "-" : "";
    text += rng() % 3 == 0 ? "0" : std::to_string(1 + rng() % 9) + digits(rng() % 18);
    if (rng() % 4 > 0) text += "." + digits(1 + rng() % 18);
    if (rng() % 8 == 0) text += (rng() % 2 == 0 ? "e-" : "E") + digits(1);
    numbers.push_back(text);
  }
  const DataSet data = DataSet::from_json(fmt::format(R"({{"y": [{}]}})", fmt::join(numbers, ",")));
  const Value y = data.read("y", {Kind::Vector, {static_cast<int>(numbers.size())}});
  for (std::size_t k = 0; k < numbers.size(); ++k)
    ASSERT_EQ(y.reals()[k].bits(), Real(std::stod(numbers[k])).bits()) << numbers[k];
}

TEST(LargeData, ATableIsReadAcrossItsBlocks) {
  constexpr int kRows = 50'000;
  std::string text = "name,y\r\n";
  for (int row = 0; row < kRows; ++row) text += fmt::format("\"a,\nb\",{}\r\n", row);
  const ScratchFolder folder;
  const Value y = DataSet::load(folder.write("table.csv", text)).read("y", {Kind::Int, {kRows}});
  EXPECT_TRUE(counts_up(y.reals()));
}

}  // namespace
}  // namespace stanc
