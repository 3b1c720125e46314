// A Stan CSV file for the methods that are not Markov chains: a point goes in, and a whole row comes out.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "inference/approximate/approximate.hpp"
#include "io/stan_csv.hpp"

namespace stanc {

struct DrawFileLayout {
  /// The "key = value" lines of the head.
  std::vector<std::pair<std::string, std::string>> settings = {};
  /// The method's own columns, which come before the model's.
  std::vector<std::string> diagnostics = {};
  int digits = StanCsvWriter::kDefaultDigits;
};

class DrawFile {
 public:
  /// Creates the file and writes its head. Generated quantities draw from `rng`.
  DrawFile(const Model& model, const ChainPlace& place, const DrawFileLayout& layout, Rng rng,
           Listener listener = {});

  /// What the model rejects is written as NaN.
  void write(Doubles diagnostics, Doubles point);
  /// For comments between and after the rows, and to close it.
  StanCsvWriter& csv() { return csv_; }

  int rejected() const { return rejected_; }
  const std::string& first_rejection() const { return first_rejection_; }

 private:
  std::unique_ptr<OutputWriter> writer_;
  StanCsvWriter csv_;
  Rng rng_;
  Listener listener_;
  std::vector<double> values_;
  int rejected_ = 0;
  std::string first_rejection_;
};

}  // namespace stanc
