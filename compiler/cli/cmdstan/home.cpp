// mini-stanc cmdstan-home: a folder that CmdStan's clients take for an installation.
#include <stdexcept>

#include <fmt/core.h>

#include "cli/cmdstan/tools.hpp"
#include "cli/command.hpp"
#include "io/file.hpp"

namespace stanc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFirstLine =
    "# Written by mini-stanc cmdstan-home. Put your own settings in make/local.\n";

constexpr std::string_view kRules = R"make(
-include make/local

# Paths and flags reach bin/stanc through the environment, so that neither make nor a shell interprets them.
MAKEOVERRIDES =
unexport STANCFLAGS USER_HEADER
export MINI_STANC_FLAGS := $(value STANCFLAGS)
# To make, "model(2)" is the member "2" of the archive "model".
export MINI_STANC_MODEL = $@$(if $%,($%))

# These goals have a meaning of their own, so a model in this folder cannot go by its bare name.
reserved := no-model build clean clean-all always makefile make/local print-* .*
relative_goals := $(if $(filter /%,$(firstword $(value MAKECMDGOALS))),,$(value MAKECMDGOALS))
ifneq ($(filter $(addsuffix .stan,$(relative_goals)),$(wildcard $(reserved:=.stan))),)
$(error make has its own use for that name. Give the model's whole path)
endif

enabled = $(filter-out false False FALSE 0,$(value $1))
unavailable := $(strip $(foreach name,USER_HEADER STAN_OPENCL STAN_MPI,$(if $(call enabled,$(name)),$(name))))

MAKEFLAGS += --no-builtin-rules
.PHONY: no-model build clean clean-all always
no-model:
	$(error name a program without its .stan, as in 'make /path/to/model'. make cannot take a path that holds '=')
build clean clean-all always: ; @:
makefile make/local: ;

define build_model
$(if $(unavailable),$(error mini-stanc compiles no C++, so it cannot honour $(unavailable)))
@bin/stanc --make $(if $(call enabled,STAN_THREADS),--threads)
endef

# This pattern also fits a model in any other folder.
print-%: always
	$(if $(findstring /,$@),$(build_model),@:$(info $* = $(value $*)))

%:: always
	$(build_model)
)make";

class HomeCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return {{.names = "DIR",
             .target = &path_,
             .help = "A new or empty folder, or one that this command wrote",
             .required = true}};
  }

  std::vector<std::string> examples() const override { return {"cmdstan-home ~/mini-stanc-home"}; }

  int run() override {
    const fs::path home = fs::absolute(path_);
    const fs::path makefile = home / "makefile";
    const bool is_ours = fs::is_regular_file(makefile) && read_file(makefile).starts_with(kFirstLine);
    if (!is_ours && fs::exists(home) && !(fs::is_directory(home) && fs::is_empty(home))) {
      throw std::invalid_argument(
          fmt::format("{} already holds something else; name a new or empty folder", path_));
    }
    fs::create_directories(home);
    write_file(makefile, fmt::format("{}CMDSTAN_VERSION := {}\n{}", kFirstLine, cmdstan::kVersion, kRules));
    for (const char* folder : {"bin", "make"}) fs::create_directory(home / folder);
    for (const char* tool : {"stanc", "stansummary", "diagnose"})
      cmdstan::write_executable(home / "bin" / tool, {.tool = tool});
    fmt::print(
        "Wrote {}\nName it in the environment variable CMDSTAN, or in set_cmdstan_path() of cmdstanr or "
        "cmdstanpy.\n"
        "Clients reuse a model's old executable, whoever built it, so recompile each model once by force.\n",
        home.string());
    return 0;
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> make_cmdstan_home_command() { return std::make_unique<HomeCommand>(); }

}  // namespace stanc
