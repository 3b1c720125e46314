// Loads models' libraries as BridgeStan's clients do.
#include "api/bridgestan.hpp"

#include <array>
#include <cmath>

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "scratch_folder.hpp"

#define CALL(library, name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

namespace stanc {
namespace {

/// The file is gone by the time that this returns.
void* load(const std::string& text) {
  const ScratchFolder folder;
  setenv("MODEL", folder.write("m.stan", text).c_str(), 1);
  EXPECT_EQ(std::system(R"("$MINI_STANC" bridgestan "$MODEL" > /dev/null)"), 0);
  return dlopen((folder / "m_model.so").c_str(), RTLD_NOW | RTLD_NODELETE);
}

std::string printed;

TEST(BridgeStan, ServesAModel) {
  void* library =
      load(R"(data { real mu; } parameters { real<lower=0> s; } transformed parameters { real t = 2 * s; }
      model { if (s > 9) reject("too large"); target += -square(s - mu); }
      generated quantities { array[2] real g = {s + 1, s + 2}; print("done"); })");
  ASSERT_NE(library, nullptr) << dlerror();
  char* error = nullptr;
  bs_model* model = CALL(library, bs_model_construct)(R"({"mu": 3})", 1, &error);
  ASSERT_NE(model, nullptr) << error;
  EXPECT_STREQ(CALL(library, bs_name)(model), "m_model");
  EXPECT_NE(std::string(CALL(library, bs_model_info)(model)).find("STAN_THREADS=true"), std::string::npos);
  EXPECT_STREQ(CALL(library, bs_param_names)(model, true, false), "s,t");
  EXPECT_STREQ(CALL(library, bs_param_names)(model, false, true), "s,g.1,g.2");
  EXPECT_STREQ(CALL(library, bs_param_unc_names)(model), "s");
  EXPECT_EQ(CALL(library, bs_param_num)(model, true, true), 4);

  // The log density is u - (exp(u) - 3)².
  double point = 0, value = 0, gradient = 0, hessian = 0;
  ASSERT_EQ(
      CALL(library, bs_log_density_hessian)(model, true, true, &point, &value, &gradient, &hessian, &error),
      0);
  EXPECT_DOUBLE_EQ(value, -4);
  EXPECT_DOUBLE_EQ(gradient, 5);
  EXPECT_NEAR(hessian, 2, 1e-8);
  ASSERT_EQ(CALL(library, bs_log_density_hessian_vector_product)(model, true, false, &point, &gradient,
                                                                 &value, &hessian, &error),
            0);
  EXPECT_NEAR(hessian, 10, 1e-8);

  CALL(library, bs_set_print_callback)
  ([](const char* text, std::size_t size) { printed.append(text, size); }, &error);
  bs_rng* rng = CALL(library, bs_rng_construct)(1, &error);
  std::array<double, 4> values = {};
  ASSERT_EQ(CALL(library, bs_param_constrain)(model, false, true, &point, values.data(), rng, &error), 0);
  EXPECT_EQ(values, (std::array<double, 4>{1, 2, 3, 0}));
  EXPECT_EQ(printed, "done\n");
  EXPECT_EQ(CALL(library, bs_param_constrain)(model, false, true, &point, values.data(), nullptr, nullptr),
            -1);
  ASSERT_EQ(CALL(library, bs_param_initialize)(model, R"({"s": 2})", rng, 2, 100, true, &point, &error), 0);
  EXPECT_DOUBLE_EQ(point, std::log(2));

  ASSERT_EQ(CALL(library, bs_param_unconstrain_json)(model, R"({"s": 10})", &point, &error), 0);
  ASSERT_EQ(CALL(library, bs_log_density)(model, true, true, &point, &value, &error), -1);
  EXPECT_NE(std::string(error).find("too large"), std::string::npos);
  CALL(library, bs_free_error_msg)(error);
  EXPECT_EQ(CALL(library, bs_model_construct)(nullptr, 1, nullptr), nullptr);
  CALL(library, bs_rng_destruct)(rng);
  CALL(library, bs_model_destruct)(model);
}

TEST(BridgeStan, EachLibraryHasItsOwnProgram) {
  void* first = load("parameters { vector[2] a; }");
  void* second = load("parameters { vector[5] b; }");
  for (const auto& [library, size] : {std::pair(first, 2), std::pair(second, 5)}) {
    bs_model* model = CALL(library, bs_model_construct)("", 1, nullptr);
    ASSERT_NE(model, nullptr);
    EXPECT_EQ(CALL(library, bs_param_unc_num)(model), size);
    CALL(library, bs_model_destruct)(model);
  }
  EXPECT_EQ(bs_model_construct("", 1, nullptr), nullptr);
}

}  // namespace
}  // namespace stanc
