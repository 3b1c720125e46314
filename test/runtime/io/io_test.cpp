#include <atomic>
#include <cmath>
#include <cstdio>
#include <numeric>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "expect_has.hpp"
#include "graph/rng.hpp"
#include "io/data_set.hpp"
#include "io/numbers.hpp"
#include "io/stan_csv.hpp"
#include "io/text.hpp"
#include "scratch_folder.hpp"

namespace stanc {
namespace {

using Strings = std::vector<std::string>;
using Numbers = std::vector<double>;

template <class Action>
std::string outcome(Action action) {
  try {
    return action();
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string text_of(const Value& value) {
  std::vector<Real> reals;
  value.flatten_into(reals);
  return fmt::format("{}", fmt::join(as_doubles(reals), " "));
}

/// A file, the declaration of y, and y's numbers in row-major order, or after '!' a part of the error.
struct Reading {
  std::string text;
  DataType type;
  std::string expected;
};

void expect_readings(const std::string& file_name, const std::vector<Reading>& readings) {
  const ScratchFolder folder;
  for (const Reading& reading : readings) {
    SCOPED_TRACE(reading.text.substr(0, 200));
    const std::string found = outcome([&] {
      return text_of(DataSet::load(folder.write(file_name, reading.text)).read("y", reading.type));
    });
    if (reading.expected.starts_with('!')) {
      EXPECT_HAS(found, reading.expected.substr(1));
    } else {
      EXPECT_EQ(found, reading.expected);
    }
  }
}

const DataType kInt{Kind::Int, {}};
const DataType kTwo{Kind::Vector, {2}};
const DataType kMatrix{Kind::Matrix, {2, 3}};
const DataType kTuples{Kind::Tuple, {2}, {{Kind::Int, {2}}, {Kind::Vector, {2, 2}}}};

TEST(Data, ReadsJson) {
  expect_readings(
      "data.json",
      {
          {R"({"y": [[1, 2, 3], [4, 5, 6.5]]})", kMatrix, "1 2 3 4 5 6.5"},
          {"\xEF\xBB\xBF{\"y\": [3.0],\r\n}", kInt, "3"},
          {R"({"y": true})", {Kind::Int, {1}}, "1"},
          {R"({"y": [NaN, "NaN", -Infinity, "Inf", 1e-400]})", {Kind::Real, {5}}, "nan nan -inf inf 0"},
          {R"({"y": [0.9868011474609375, 2.2250738585072011e-308]})", kTwo,
           "0.9868011474609375 2.225073858507201e-308"},
          {R"({"a": [[1], 2, {"b": null}], "t": "x", "o": {"y": 1}, "y": 7})", kInt, "7"},
          {R"({"y": [[1, 2], [3, 4]]})", {Kind::ComplexVector, {2}}, "1 2 3 4"},
          {R"({"y": [{"1": 1, "2": [2, 3]}, {"2": [5, 6], "1": 4}]})", kTuples, "1 4 2 3 5 6"},
          {R"({"y": []})", {Kind::Matrix, {0, 3}}, ""},
          {"{}", {Kind::Tuple, {0}, {{Kind::Int, {0}}}}, ""},
          {R"({"y": [{"1": 1, "2": [2, 3]}, {"1": 4}]})", kTuples, "!y[2] is a tuple with a key missing"},
          {R"({"y": [{"1": 1}, {"1": 4, "2": [2, 3]}]})", kTuples, "!key missing"},
          {R"({"y": [{"1": 1, "2": [2, 3]}, {"1": 4, "2": [5, null]}]})", kTuples, "!y[2].2[2] is null"},
          {R"({"y": [1, 2]})", kTuples, "!tuples of 2"},
          {R"({"y": [[1, 2, 3], [4, 5]]})", kMatrix, "!y[2] is of size 2"},
          {R"({"y": [[1, 2, 3], 4]})", kMatrix, "!y[2] is not an array"},
          {R"({"y": [1, [2]]})", kTwo, "!y[2] is an array"},
          {R"({"y": [[1, 2], [3, 4], [5, 6]]})", kMatrix, "!swapped"},
          {R"({"y": [1, "NA"]})", kTwo, "!y[2] is NA"},
          {R"({"y": [1, 2.5]})", {Kind::Int, {2}}, "!y[2] is 2.5"},
          {R"({"y": 2147483648})", kInt, "!to 2147483647"},
          {R"({"y": 1, "y": 1})", kInt, "!more than once"},
          {R"({"Y": 1})", kInt, "!'Y'; names must match"},
          {"{\"y\":\n[1, 2", kTwo, "!data.json:2: the JSON ends too early"},
          {"{" + std::string(70000, '\n') + "\"y\": [1 2]}", kTwo, "!data.json:70001: invalid JSON"},
          {"{\"y\": " + std::string(100000, '[') + std::string(100000, ']') + "}", kTwo,
           "!nested too deeply"},
          {"{\"y\":" + std::string(65520, ' ') + "[0.123456789012345, 2]}", kTwo, "0.123456789012345 2"},
          {R"({"t": ")" + std::string(70000, 'x') + R"(", "\u0079": 1})", kInt, "1"},
          {R"({"y": [1, -0, 2 ,3, /* c */ 4, 1e-400, 0.5e1, true, 6,]})",
           {Kind::Real, {9}},
           "1 -0 2 3 4 0 5 1 6"},
          {R"({"y": [1, 2, 3, null]})", kTwo, "!y[4] is null"},
          {R"({"y": [1, 02]})", kTwo, "!invalid JSON"},
          {R"({"y": [1, 2.]})", kTwo, "!invalid JSON"},
          {R"({"y": 1, 2})", kInt, "!invalid JSON"},
          {"[1, 2]", kTwo, "!one JSON object"},
          {"", kTwo, "!is empty"},
      });
}

TEST(Data, ReadsJsonNumbersWhereverABlockEnds) {
  const std::string list = "[1,-2.5e+10, 3.25,4]}";
  std::vector<Reading> readings;
  for (std::size_t before = 0; before <= list.size(); ++before) {
    const std::string padding((1 << 16) - 5 - before, ' ');
    readings.push_back({"{\"y\":" + padding + list, {Kind::Vector, {4}}, "1 -25000000000 3.25 4"});
  }
  expect_readings("data.json", readings);
}

TEST(Data, ReadsRDump) {
  expect_readings("data.R",
                  {
                      {"y <- structure(c(1, 4, 2, 5, 3, 6), .Dim = c(2L, 3L))", kMatrix, "1 2 3 4 5 6"},
                      {"`y` <-\r\nstructure(1:6, dim = 2:3, dimnames = list(NULL, c(\"a)\", \"b\", \"c\")))",
                       kMatrix, "1 3 5 2 4 6"},
                      {"y <- structure(1:8, .Dim = c(2, 2, 2))", {Kind::Int, {2, 2, 2}}, "1 5 3 7 2 6 4 8"},
                      {"# note\n\"y\" <- c(a = -1e-3, b = Inf); z = NA", kTwo, "-0.001 inf"},
                      {"y <- c(1:-1, TRUE, 0x1.8p+1)", {Kind::Real, {5}}, "1 0 -1 1 3"},
                      {"y <- structure(2:1, levels = c('a', 'b'), class = 'factor')", kTwo, "2 1"},
                      {"y <- double(2)", kTwo, "0 0"},
                      {"y <- c(1, NA_real_)", kTwo, "!element 2 is NA"},
                      {"y <- structure(1:5, .Dim = 2:3)", kMatrix, "!has 5 elements"},
                      {"y <- rep(1, 2)", kTwo, "!'rep'"},
                      {"y <- 1:1e12", kTwo, "!too long"},
                      {"y <- 1:2e8", kTwo, "!too long"},
                      {"y <- integer(2e8)", kTwo, "!too long"},
                      {"y <- structure(.Dim = 2:3, .Data = 1:6)", kMatrix, "1 3 5 2 4 6"},
                      {"y <- structure(1:2, dim = NULL)", kTwo, "1 2"},
                      {"y <- structure(1:6, 2:3)", kTwo, "!'structure'"},
                      {"n <- 2\ny <- 3 - 1", kInt, "!data.R:2: expected"},
                      {"y <- c(1,", kTwo, "!the end of the file"},
                  });
}

TEST(Data, ReadsTablesAsProgramsSaveThem) {
  expect_readings("data.csv",
                  {
                      {"x,y\n1,2.5\n3,-4\n", kTwo, "2.5 -4"},
                      {"\"\",\"y\"\n\"1\",2.5\n\"2\",1e+05\n", kTwo, "2.5 100000"},
                      {"\xEF\xBB\xBFy;note\r\n2,5;\"a;\r\nb\"\r\n1,250;5\" nail\r\n;\r\n", kTwo, "2.5 1.25"},
                      {"Survey results,\n\nx, y \n1, TRUE\n\n3, FALSE", kTwo, "1 0"},
                      {"x\ty\r1\t2.500\r3\t4\r", kTwo, "2.5 4"},
                      {"y\n1\n2\n\n", kTwo, "1 2"},
                      {"y\n1\n\n2\n", kTwo, "!line 3 has a missing value"},
                      {"x,y\r\n1,2\r\n3,NA\r\n", kTwo, "!line 3 has a missing value"},
                      {"x,y\n1,2\n3,high\n", kTwo, "!line 3 has the text 'high'"},
                      {"x,y\n1,\"1,250\"\n3,4\n", kTwo, "!decimals or thousands"},
                      {"x;y\n0,5;1.250\n3;4\n", kTwo, "!decimals or thousands"},
                      {"x,y\n1,2\n3,4,5\n", kTwo, "!data.csv:3: this row has 3 cells"},
                      {"x,y\na,2\nTotal,2\n", kTwo, "!totals"},
                      {"y,y\n1,2\n3,4\n", kTwo, "!more than once"},
                      {"x,y\n\"1,2\n3,4\n", kTwo, "!never closed"},
                  });
}

TEST(Data, MergesFilesAndAssignments) {
  const ScratchFolder folder;
  const Strings files = {folder.write("a.json", R"({"K": 1, "x": [1, 2], "y": [0, 0]})"),
                         folder.write("b.csv", "x,y\n1,3\n2,4\n")};
  const DataSet data = DataSet::load(files, Strings{"K=3", "w = [1, 0.5]"});
  EXPECT_EQ(text_of(data.read("K", kInt)), "3");
  EXPECT_EQ(text_of(data.read("w", kTwo)), "1 0.5");
  EXPECT_EQ(data.table_rows("x"), 2);
  EXPECT_EQ(data.read("x", kTwo).reals().data(), data.find("x")->value.reals().data());
  EXPECT_HAS(outcome([&] { return text_of(data.read("y", kTwo)); }), "b.csv gives it another value");
  EXPECT_THROW(DataSet::load({}, Strings{"K"}), FileError);
  EXPECT_THROW(DataSet::load(folder / "absent.json"), FileError);
}

TEST(Numbers, AreWrittenAsPrintfWould) {
  Rng rng(1);
  for (int trial = 0; trial < 200'000; ++trial) {
    const int digits = trial % 2 == 0 ? 8 : static_cast<int>(1 + rng() % 17);
    // Short decimals and neighbours of powers of ten are where rounding goes wrong.
    const double mantissas[] = {rng.uniform() - 0.5, (rng() % 2000 + 1) / 1000.0,
                                1 - std::pow(10, -16 * rng.uniform())};
    const int exponent =
        trial % 5 == 0 ? static_cast<int>(rng() % 625) - 320 : static_cast<int>(rng() % 20) - 8;
    const double number = mantissas[trial % 3] * std::pow(10, exponent);
    const double value = trial % 7 == 0 ? std::trunc(number) + 0.0 : number;
    char expected[kNumberRoom];
    char found[kNumberRoom];
    std::snprintf(expected, sizeof expected, "%.*g",
                  value == std::trunc(value) && std::abs(value) <= 0x1p31 ? 17 : digits, value);
    ASSERT_EQ(std::string(found, write_number(found, value, digits)), expected);
    ASSERT_EQ(std::string(found, write_cells(found, {&value, 1}, digits)), std::string(expected) + ',');
    ASSERT_EQ(as_written(value, digits), parse_number(expected)) << expected;
  }
}

TEST(Numbers, ARowOfAnyLengthIsItsCells) {
  const Numbers kinds{0,     -0.0,          7,          -12345678, 1e8, 3e9,      0.1,
                      -1e-4, 9.99999996e-5, 99999999.5, 1e-300,    NAN, -INFINITY};
  Rng rng(2);
  for (std::size_t length = 0; length < 200; ++length) {
    const int digits = 1 + static_cast<int>(length % 10);
    Numbers values(length);
    std::string expected;
    for (double& value : values) {
      value = rng() % 2 == 0 ? kinds[rng() % kinds.size()] : 4 * rng.uniform() - 2;
      char cell[kNumberRoom];
      expected.append(cell, write_number(cell, value, digits)) += ',';
    }
    std::vector<char> row(length * kNumberRoom + 1);
    ASSERT_EQ(std::string(row.data(), write_cells(row.data(), values, digits)), expected);
  }
}

TEST(StanCsv, WideFilesGiveTheSamplersColumnsWithoutAnotherPass) {
  const ScratchFolder folder;
  Strings names;
  for (int k = 0; k < 1100; ++k) names.push_back(fmt::format("x.{}", k + 1));
  for (const int chain : {1, 2}) {
    StanCsvWriter writer(folder / fmt::format("chain-{}.csv", chain));
    writer.comment("save_warmup = 1\nnum_warmup = 1");
    writer.header(Strings{"lp__", "energy__"}, names);
    for (const double row : {0, 1, 2}) {
      Numbers values(names.size());
      std::iota(values.begin(), values.end(), row / 4);
      writer.row(Numbers{row, 10 * chain + row}, values);
    }
    writer.setting("chain", std::to_string(chain));
    writer.close();
  }
  FitFiles files(Strings{folder.path()});
  int passes = 0;
  files.on_read = [&](const std::string&) { ++passes; };
  double next = 0;
  files.read_in_slabs(select_columns(files.columns(), Strings{"x"}), 30'000, [&](const Draws& slab) {
    for (std::size_t k = 0; k < slab.columns.size(); ++k, ++next)
      EXPECT_EQ(slab.column(k), (Numbers{next + 0.25, next + 0.5, next + 0.25, next + 0.5}));
  });
  EXPECT_EQ(next, 1100);
  const Draws draws = files.read(std::vector<std::size_t>{1, 0});
  EXPECT_EQ(passes, 2);
  EXPECT_EQ(draws.chains.at(1).values, (Numbers{21, 1, 22, 2}));
  EXPECT_EQ(draws.chains[1].settings.at("chain"), "2");
  EXPECT_EQ(files.read(std::vector<std::size_t>{1}, true).chains[0].warmup, Numbers{10});
  EXPECT_EQ(files.read(std::vector<std::size_t>{1, 2}).chains[0].values, (Numbers{11, 0.25, 12, 0.5}));
}

TEST(StanCsv, RoundTripsChosenColumnsAndSkipsWarmup) {
  const ScratchFolder folder;
  for (const int chain : {10, 2}) {
    StanCsvWriter writer(folder / fmt::format("chain-{}.csv", chain));
    writer.comment("save_warmup = true\n  num_warmup = 2 (Default)\nthin = 2");
    writer.setting("file", "a\nthin = 1");
    writer.header(Strings{"lp__"}, Strings{"a", "b.1"});
    writer.row(Numbers{0, 0, 0});
    writer.comment(Numbers{1.5, 2});
    writer.row(Numbers{1.0 * chain}, Numbers{NAN, 123456789});
    writer.row(Numbers{-INFINITY, 1, 1.0 / 3});
    writer.close();
  }
  EXPECT_HAS(read_file(folder / "chain-2.csv"),
             "lp__,a,b.1\n0,0,0\n# 1.5, 2\n2,nan,123456789\n-inf,1,0.33333333\n");
  folder.write("warmup-2.csv", "lp__\n1\n");
  FitFiles files(Strings{folder.path()}, 2);
  const Draws draws = files.read(std::vector<std::size_t>{2, 0}, true);
  EXPECT_EQ(draws.column(1), (Numbers{2, -INFINITY, 10, -INFINITY}));
  EXPECT_EQ(draws.chains[0].values, (Numbers{123456789, 2, 0.33333333, -INFINITY}));
  EXPECT_EQ(draws.chains[0].warmup, (Numbers{0, 0}));
  EXPECT_TRUE(files.warnings().empty());
}

TEST(StanCsv, UsesTheWholeRowsOfAFileCutAnywhere) {
  const ScratchFolder folder;
  const std::string head = "# num_samples = 3\r\na,b\r\n11,12\r\n";
  const std::string rest = "21,22\r\n31,32\r\n";
  for (std::size_t length = 0; length < rest.size(); ++length) {
    FitFiles files(Strings{folder.write("cut.csv", head + rest.substr(0, length))});
    EXPECT_EQ(files.read_all().column(1), (length < 7 ? Numbers{12} : Numbers{12, 22}));
    EXPECT_HAS(files.warnings().at(0), "cut.csv is truncated");
  }
}

TEST(StanCsv, LeavesOutAChainThatIsCutBeforeItsDraws) {
  const ScratchFolder folder;
  const std::string head = "# num_samples = 1\na,b\n1,2";
  folder.write("chain-1.csv", head + '\n');
  for (std::size_t length = 0; length <= head.size(); ++length) {
    const std::string cut = folder.write("chain-2.csv", head.substr(0, length));
    FitFiles files(Strings{folder.path()});
    EXPECT_EQ(files.read_all().column(1), Numbers{2});
    EXPECT_HAS(files.warnings().at(0), cut);
    EXPECT_HAS(outcome([&] { return FitFiles(Strings{cut}).read_all().columns[0]; }), "is truncated");
  }
}

TEST(StanCsv, GivesTheSameColumnsInSlabsOfAnySize) {
  const ScratchFolder folder;
  constexpr int kWidth = 9;
  for (const int rows : {0, 23, 1, 20'000}) {
    StanCsvWriter writer(folder / fmt::format("chain-{}.csv", rows));
    writer.header(Strings{"a", "b", "c", "d", "e", "f", "g", "h", "i"});
    for (int row = 0; row < rows; ++row) {
      Numbers values;
      for (int column = 0; column < kWidth; ++column) values.push_back(rows + row * kWidth + column);
      writer.row(values);
    }
    writer.close();
  }
  const std::vector<std::size_t> columns = {8, 0, 1, 2, 7, 4, 5};
  for (const std::size_t slab_bytes : {1, 5000, 1'000'000, 4'000'000, 100'000'000}) {
    FitFiles files(Strings{folder.path()}, 2);
    std::atomic<int> passes = 0;
    files.on_read = [&](const std::string&) { ++passes; };
    std::size_t done = 0;
    files.read_in_slabs(columns, slab_bytes, [&](const Draws& slab) {
      const Draws expected =
          FitFiles(Strings{folder.path()}).read(std::span(columns).subspan(done, slab.columns.size()));
      done += slab.columns.size();
      EXPECT_TRUE(slab.columns.size() == 1 ||
                  slab.chains.back().values.size() * sizeof(double) <= slab_bytes);
      EXPECT_EQ(slab.columns, expected.columns);
      ASSERT_EQ(slab.chains.size(), 3U);
      for (std::size_t k = 0; k < 3; ++k) EXPECT_EQ(slab.chains[k].values, expected.chains[k].values);
    });
    EXPECT_EQ(done, columns.size());
    EXPECT_EQ(passes, 4);
  }
}

TEST(StanCsv, NamesWhatIsWrong) {
  const ScratchFolder folder;
  const auto read = [&](const Strings& paths) {
    return outcome([&] { return FitFiles(paths).read_all().columns[0]; });
  };
  const std::string good = folder.write("good.csv", "a,b\n1,2\n");
  EXPECT_HAS(read({folder.write("short.csv", "a,b\n1\n1,2\n")}), "short.csv:2: this row has 1 values");
  EXPECT_HAS(read({folder.write("text.csv", "a,b\n1,2x\n")}), "'2x' is not a number");
  EXPECT_HAS(read({good, folder.write("other.csv", "a,c\n1,2\n")}), "different columns");
  EXPECT_HAS(read({good, good}), "given twice");
  EXPECT_HAS(read({folder.write("none.csv", "a,b\n")}), "no draws");
}

TEST(StanCsv, KnowsAFileByAnyNameOrNone) {
  const ScratchFolder folder;
  const std::string path = folder.write("chain.csv", "a,b\n1,2\n");
  std::filesystem::create_hard_link(path, folder / "link.csv");
  EXPECT_THROW(FitFiles(Strings{path, folder / "link.csv"}), FileError);

  std::FILE* unnamed = std::tmpfile();
  const std::string descriptor = "/dev/fd/" + std::to_string(fileno(unnamed));
  write_file(descriptor, "a,b\n1,2\n");
  EXPECT_EQ(FitFiles(Strings{descriptor}).read_all().column(1), std::vector{2.0});
  std::fclose(unnamed);
}

TEST(StanCsv, ResumesAndReportsAFullDisk) {
  const ScratchFolder folder;
  StanCsvWriter resumed = StanCsvWriter::resume(folder.write("a.csv", "a\n1\n2."), 4);
  resumed.row(Numbers{3});
  resumed.close();
  EXPECT_EQ(read_file(folder / "a.csv"), "a\n1\n3\n");
  EXPECT_THROW(StanCsvWriter::resume(folder / "a.csv", 7), FileError);

  StanCsvWriter full("/dev/full");
  full.row(Numbers{1});
  EXPECT_HAS(outcome([&] { return full.close(), std::string(); }), "cannot write /dev/full: No space left");
}

TEST(Columns, AreChosenAndShownAsPeopleWriteThem) {
  const Strings columns = {"lp__",   "energy__", "m.1.1",   "m.2.1",   "m.1.2",
                           "m.10.1", "mu",       "t.1:2.3", "z.1.real"};
  using Positions = std::vector<std::size_t>;
  EXPECT_EQ(select_columns(columns, Strings{"mu,m[1, 2]", "m[1]", "t"}), (Positions{6, 4, 2, 7}));
  EXPECT_EQ(select_columns(columns, Strings{"m[2", "1]"}), Positions{3});
  EXPECT_EQ(select_columns(columns, {}), (Positions{0, 2, 3, 4, 5, 6, 7, 8}));
  EXPECT_THROW(select_columns(columns, Strings{"m[3]"}), std::invalid_argument);
  EXPECT_EQ(display_name("t.1:2.3") + display_name("m.2.1") + display_name("z.1.real"),
            "t[1]:2[3]m[2,1]z[1].real");
}

TEST(Draws, SlicesSelectRangesOfEachIndex) {
  using Positions = std::vector<std::size_t>;
  const Strings columns = {"a.1",   "a.2",   "a.3",   "a.10",  "ab.2",
                           "m.1.1", "m.2.1", "m.1.2", "m.2.2", "t.1:2.3"};
  EXPECT_EQ(select_columns(columns, Strings{"a[2:3]"}), (Positions{1, 2}));
  EXPECT_EQ(select_columns(columns, Strings{"a[3:],a[:1]"}), (Positions{2, 3, 0}));
  EXPECT_EQ(select_columns(columns, Strings{"m[,2]"}), (Positions{7, 8}));
  EXPECT_EQ(select_columns(columns, Strings{"m[2, :]"}), (Positions{6, 8}));
  EXPECT_EQ(select_columns(columns, Strings{"t[]:2[3:]"}), Positions{9});
  for (const char* wrong : {"a[2:11]", "a[0:2]", "a[3:2]", "a[,1]", "a[-1]", "a[n]", "m[1:3,1]", "a[1:2:3]"})
    EXPECT_THROW(select_columns(columns, Strings{wrong}), std::invalid_argument) << wrong;
}

TEST(Text, StaysText) {
  EXPECT_EQ(json_text("</script>\"\n"), R"("\u003c/script>\"\n")");
  EXPECT_EQ(csv_text("=A1&\"x\""), R"("'=A1&""x""")");
}

}  // namespace
}  // namespace stanc
